use std::time::{Duration, Instant};

use fastrand::Rng;
use ghpace_tokio::ErrorKind;

use super::policy::RESENT_WITHIN;
use super::*;

/// One of a client's writes, through all the times that the client sends it.
#[derive(Clone, Default)]
struct Write {
    effects: u32,
    is_over: bool,
}

/// Whether the client is given a reply after which it sends the write again.
fn is_retried(policy: &ReplyPolicy, in_doubt: bool, rng: &mut Rng) -> bool {
    match rng.u8(..3) {
        0 => policy.on_answer(StatusCode::BAD_GATEWAY, in_doubt) != OnAnswer::ForbidRetry,
        // A 200 with "Something went wrong".
        1 if in_doubt => {
            policy.client == ClientKind::Octokit
                && policy.on_answer(StatusCode::OK, in_doubt) == OnAnswer::Forward
        }
        _ => !matches!(
            policy.on_error(ErrorKind::Network, in_doubt),
            OnError::ForbidRetry
        ),
    }
}

#[test]
fn a_client_that_resends_after_timeouts_and_failures_doubles_no_write() {
    let mut resends = 0;
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let policy = ReplyPolicy {
            client: [ClientKind::Octokit, ClientKind::PyGithub][rng.usize(..2)],
            is_resendable: true,
            scope: MaxWaitScope::WholeRun,
        };
        let (mut abandoned, mut now) = (Abandoned::new(), Instant::now());
        let mut writes = vec![Write::default(); 4];
        while writes.iter().any(|write| !write.is_over) {
            // Each write that is not over is sent once more, at most 12 s after the last time.
            for (id, write) in (0..).zip(&mut writes).filter(|(_, write)| !write.is_over) {
                now += Duration::from_millis(rng.u64(..3000));
                let first = abandoned.on_request(id, now);
                assert!(first.is_none_or(|first| first == id), "seed {seed}");
                resends += u32::from(first.is_some());
                let was_sent = first.is_some() || rng.bool();
                write.effects += u32::from(was_sent && first.is_none());
                assert!(write.effects <= 1, "seed {seed}");
                if rng.bool() {
                    let cancelled = abandoned.on_hang_up(id, was_sent, id, now);
                    assert_eq!(cancelled.is_some(), !was_sent, "seed {seed}");
                } else {
                    write.is_over = !is_retried(&policy, was_sent, &mut rng);
                }
            }
        }
        // What was never sent stays open to a retry, so nothing is lost either.
        assert!(writes.iter().all(|write| write.effects == 1), "seed {seed}");
    }
    assert!(resends > 500);
}

#[test]
fn the_same_write_after_a_long_pause_or_after_its_resend_is_a_new_one() {
    let (mut abandoned, now) = (Abandoned::new(), Instant::now());
    abandoned.on_hang_up(1, true, 'a', now);
    abandoned.on_hang_up(2, true, 'b', now);
    assert_eq!(
        [1, 1].map(|id| abandoned.on_request(id, now)),
        [Some('a'), None]
    );
    assert_eq!(abandoned.on_request(2, now + RESENT_WITHIN), None);
}
