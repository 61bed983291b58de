//! Under Actions, a script's writes that failed or are in doubt are told of, as a plan's lines are.

use ghpace_tokio::{Body, ErrorKind, Outcome, Receipt};
use http::Request;

use super::PassThrough;
use super::resend::Sent;
use crate::relay::is_write;

impl PassThrough {
    pub(super) async fn send_and_annotate(&self, request: Request<Body>) -> Sent {
        let (head, body) = request.into_parts();
        let is_watched = self.console.reports_to_step() && is_write(&self.client, &head, &body);
        // Without the query, which may hold a signature.
        let write = is_watched.then(|| format!("{} {}", head.method, head.uri.path()));
        let sent = self.send_once(Request::from_parts(head, body)).await;
        match write.and_then(|write| Some((write, ending(&sent)?))) {
            Some((write, (Outcome::Failed, why))) => {
                let message = format!("{write} failed: {why}");
                self.console.warn("write_failed", &message);
            }
            Some((write, (Outcome::Unknown, why))) => {
                let message = format!("{write} may have happened: {why}");
                self.console.warn("write_unknown", &message);
            }
            _ => {}
        }
        sent
    }
}

/// `None` if the script is left to send the write again, or has given it up.
fn ending(sent: &Sent) -> Option<(Outcome, String)> {
    match sent {
        Ok(response) if response.status().is_redirection() => None,
        Ok(response) => {
            let status = format!("HTTP {}", response.status().as_u16());
            Some((Receipt::of(response)?.outcome(), status))
        }
        Err(error) if error.may_have_happened() => Some((Outcome::Unknown, error.to_string())),
        Err(error) => match error.kind() {
            ErrorKind::Limited { .. } | ErrorKind::Aborted => None,
            _ => Some((Outcome::Failed, error.to_string())),
        },
    }
}
