//! Running the child so that ghpace is not noticed: its streams, signals and ending pass through.

use std::io;
use std::process::ExitStatus;

use tokio::process::Command;

use self::signals::Signals;
pub use self::signals::die_of;
use crate::resume::ScriptRun;
use crate::ui::{Console, Exit};

/// A shell's codes for a program that cannot be started.
pub const NOT_FOUND: Exit = Exit::Child(127, None);
const NOT_RUNNABLE: Exit = Exit::Child(126, None);

fn exit_of(status: ExitStatus) -> Exit {
    let signal = signals::terminating_signal(status);
    let code = status.code().or(signal.map(|signal| 128 + signal));
    Exit::Child(
        code.and_then(|code| code.try_into().ok()).unwrap_or(1),
        signal,
    )
}

pub struct Supervisor {
    signals: Signals,
    console: Console,
    /// It may end the child, and may have writes to finish after it.
    pub journalled: Option<ScriptRun>,
}

impl Supervisor {
    /// From now on, signals are caught and forwarded to the child.
    pub fn new(console: &Console) -> io::Result<Self> {
        Ok(Self {
            signals: Signals::new()?,
            console: console.clone(),
            journalled: None,
        })
    }

    /// Starts the child at once. The future resolves when it has ended.
    pub fn start(mut self, mut command: Command) -> impl Future<Output = Exit> {
        self.console.share_with_child();
        let child = command.spawn();
        async move {
            let ended = async {
                let mut child = child?;
                let stopped = self.journalled.as_ref().map(ScriptRun::stopped);
                let (stopped, mut is_ending) = (stopped.unwrap_or_default(), false);
                loop {
                    tokio::select! {
                        status = child.wait() => return status,
                        Some(signal) = self.signals.next() => signals::forward(signal, child.id()),
                        () = stopped.cancelled(), if !is_ending => {
                            is_ending = true;
                            signals::terminate(&mut child);
                            self.journalled.iter().for_each(ScriptRun::on_terminated);
                        }
                    }
                }
            };
            let exit = ended.await.map(exit_of).unwrap_or_else(|error| {
                let program = command.as_std().get_program().display();
                let message = format!("cannot run {program}: {error}");
                self.console.error("failed", &message);
                match error.kind() {
                    io::ErrorKind::NotFound => NOT_FOUND,
                    _ => NOT_RUNNABLE,
                }
            });
            if let Some(script) = &self.journalled {
                script.finish_writes(exit).await;
            }
            exit
        }
    }
}

/// Whether the command was found and started, as far as its exit says.
pub fn has_run(exit: Exit) -> bool {
    ![NOT_FOUND, NOT_RUNNABLE].contains(&exit)
}

#[cfg(unix)]
mod signals {
    use std::collections::HashMap;
    use std::os::unix::process::ExitStatusExt;
    use std::{fs, io};

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{
        SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
    };
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;
    use tokio::sync::mpsc;

    const FORWARDED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

    pub struct Signals(mpsc::UnboundedReceiver<i32>);

    impl Signals {
        pub fn new() -> io::Result<Self> {
            let ignored = ignored();
            let is_handled = |signal: &i32| ignored & (1 << (signal - 1)) == 0;
            let handled = FORWARDED.into_iter().filter(is_handled);
            let mut caught = SignalsInfo::<WithOrigin>::new(handled)?;
            let (sender, receiver) = mpsc::unbounded_channel();
            std::thread::Builder::new().spawn(move || {
                for origin in caught.forever() {
                    // The terminal has sent a typed signal to the child already, and many programs
                    // take a second one as an order to exit at once.
                    let is_typed = matches!(origin.signal, SIGINT | SIGQUIT)
                        && origin.process.is_none_or(|sender| sender.pid == 0);
                    if !is_typed {
                        _ = sender.send(origin.signal);
                    }
                }
            })?;
            Ok(Self(receiver))
        }

        pub async fn next(&mut self) -> Option<i32> {
            self.0.recv().await
        }
    }

    /// The mask of signals that were ignored, as by `nohup`. They are not caught, since the child
    /// would then start with their default action in place of ignoring them.
    fn ignored() -> u64 {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .unwrap_or_default()
    }

    pub fn forward(signal: i32, child: Option<u32>) {
        let child = child.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let Some((child, signal)) = child.zip(Signal::from_named_raw(signal)) {
            // It fails only if the child has just ended.
            _ = kill_process(child, signal);
        }
    }

    /// Also ends what it has started, or a shell's loop in a pipeline would go on without it. The
    /// child cannot have a process group for this, since it must keep the terminal.
    pub fn terminate(child: &mut tokio::process::Child) {
        let (mut children, mut family) = (children_by_parent(), Vec::from_iter(child.id()));
        // A parent goes first, so that it does not start its next command.
        while let Some(id) = family.pop() {
            forward(SIGTERM, Some(id));
            family.extend(children.remove(&id).unwrap_or_default());
        }
    }

    /// It is empty where `/proc` is not Linux's.
    fn children_by_parent() -> HashMap<u32, Vec<u32>> {
        let ids = |process: fs::DirEntry| -> Option<(u32, u32)> {
            let id = process.file_name().to_str()?.parse().ok()?;
            let status = fs::read(process.path().join("status")).ok()?;
            let status = String::from_utf8_lossy(&status);
            let parent = status.lines().find_map(|it| it.strip_prefix("PPid:"))?;
            Some((parent.trim().parse().ok()?, id))
        };
        let mut children = HashMap::<_, Vec<_>>::new();
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        for (parent, id) in processes.filter_map(ids) {
            children.entry(parent).or_default().push(id);
        }
        children
    }

    pub fn terminating_signal(status: std::process::ExitStatus) -> Option<i32> {
        status.signal()
    }

    /// Ends this process by `signal`, unless that would dump ghpace's core.
    pub fn die_of(signal: i32) {
        if signal != SIGQUIT && (FORWARDED.contains(&signal) || matches!(signal, SIGKILL | SIGPIPE))
        {
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

/// The console sends Ctrl-C to the child too, so it is enough to outlive it.
#[cfg(not(unix))]
mod signals {
    pub struct Signals(crate::ui::StopSignals);

    impl Signals {
        pub fn new() -> std::io::Result<Self> {
            crate::ui::StopSignals::new().map(Self)
        }

        pub async fn next(&mut self) -> Option<i32> {
            self.0.next().await;
            None
        }
    }

    pub fn forward(_: i32, _: Option<u32>) {}

    pub fn terminate(child: &mut tokio::process::Child) {
        _ = child.start_kill();
    }

    pub fn terminating_signal(_: std::process::ExitStatus) -> Option<i32> {
        None
    }

    pub fn die_of(_: i32) {}
}
