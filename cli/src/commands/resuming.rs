//! The flags of `ghpace exec --journal`.

use std::path::PathBuf;

use anyhow::anyhow;

use super::looking;
use crate::resume::ResumeOptions;
use crate::ui::usage;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Resuming")]
pub struct Args {
    /// Record every request and its answer, so that the same command resumes the script
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

    /// Send the journal's failed writes again
    #[arg(long, requires = "journal")]
    retry_failed: bool,

    #[command(flatten)]
    looking: looking::Args,

    /// Take a write for a recorded one though this field differs, as when it holds the time
    #[arg(long, value_name = "NAME", requires = "journal")]
    ignore_field: Vec<String>,

    /// Send a new write though a recorded one to its path has not been asked for
    #[arg(long, requires = "journal")]
    allow_new_writes: bool,
}

impl Args {
    pub fn into_options(self) -> anyhow::Result<Option<ResumeOptions>> {
        let looking::Args {
            skip_unchanged,
            resend_missing,
            no_settle,
        } = self.looking;
        if self.journal.is_none() && (skip_unchanged || resend_missing || no_settle) {
            let advice = "--skip-unchanged, --resend-missing and --no-settle need --journal FILE";
            return Err(usage(anyhow!(advice)));
        }
        Ok(self.journal.map(|journal| ResumeOptions {
            journal,
            retry_failed: self.retry_failed,
            skip_unchanged,
            settles: !no_settle,
            resend_missing,
            ignored_fields: self.ignore_field,
            allow_new_writes: self.allow_new_writes,
        }))
    }
}
