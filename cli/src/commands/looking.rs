//! The flags for looking before and after a write, which `api` and `batch` share.

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Read first, and leave out a write that is already so
    #[arg(long)]
    pub skip_unchanged: bool,

    /// Send a write in doubt again if two looks, 10 s apart, do not find it
    #[arg(long)]
    pub resend_missing: bool,

    /// Do not look for a write whose answer was lost, but leave it unknown
    #[arg(long, conflicts_with = "resend_missing")]
    pub no_settle: bool,
}
