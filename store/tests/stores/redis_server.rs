//! A real server on loopback: `redis-server`, or the program that `REDIS_SERVER` names.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use redis::FromRedisValue;
use tempfile::TempDir;

pub struct Server {
    pub port: u16,
    process: Child,
    _directory: TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..2000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

impl Server {
    pub fn start(options: &str) -> Self {
        Self::start_on(free_port(), options)
    }

    pub fn start_on(port: u16, options: &str) -> Self {
        Self::start_in_environment(port, options, &[])
    }

    pub fn start_in_environment(port: u16, options: &str, variables: &[(&str, String)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let process = Command::new(env::var("REDIS_SERVER").unwrap_or("redis-server".into()))
            .args([
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--port",
                &port.to_string(),
            ])
            .args(options.split_whitespace())
            .envs(variables.iter().cloned())
            .current_dir(&directory)
            .stdout(Stdio::null())
            .spawn()
            .expect("redis-server is installed");
        let server = Self {
            port,
            process,
            _directory: directory,
        };
        wait_until("the server listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let mut connection = redis::Client::open(self.url())
            .unwrap()
            .get_connection()
            .unwrap();
        let words: Vec<_> = command.split(' ').collect();
        redis::Cmd::new().arg(words).query(&mut connection).unwrap()
    }

    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
