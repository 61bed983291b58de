//! The benchmarks that call the libraries. `tests/benchmarks/run` builds and runs this.

mod client;
mod counting;
mod github;
mod pacer;

use std::process::ExitCode;

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("core") => pacer::cost(),
        Some("counting") => counting::cost(),
        Some("labels") => pacer::labels(),
        Some("client") => client::beside_hyper(),
        _ => {
            eprintln!("usage: ghpace-benchmarks core|counting|labels|client");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
