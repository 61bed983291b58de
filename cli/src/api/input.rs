//! Files and stdin, as a field's value or as a request's body.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use serde::de::IgnoredAny;

use super::buffer::MAX_BUFFERED;

/// A body up to this size is simply read.
const SMALL: u64 = 1 << 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match is_stdin(path) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    })
}

fn cannot_read(path: &Path) -> String {
    match is_stdin(path) {
        true => "cannot read stdin".to_owned(),
        false => format!("cannot read {}", path.display()),
    }
}

/// All of a text file, without the byte order mark that some editors put first.
pub(super) fn text(path: &Path) -> anyhow::Result<String> {
    let read = || {
        let (mib, mut bytes) = (MAX_BUFFERED >> 20, Vec::new());
        let mut source = open(path)?.take(MAX_BUFFERED as u64 + 1);
        let length = source.read_to_end(&mut bytes)?;
        ensure!(length <= MAX_BUFFERED, "it is larger than {mib} MiB");
        if bytes.starts_with(BOM) {
            bytes.drain(..BOM.len());
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(text),
            Err(error) => bail!(
                "it is not UTF-8 text (byte {})",
                error.utf8_error().valid_up_to()
            ),
        }
    };
    read().with_context(|| cannot_read(path))
}

/// A body that can be sent again after a limit.
pub(super) enum Input {
    Bytes(Bytes),
    File(File),
}

impl Input {
    /// `json` says that the body is meant as JSON, and not as a file to keep byte for byte.
    pub(super) fn read(path: &Path, json: bool) -> anyhow::Result<Self> {
        let read = || {
            let is_large_file = |found: Metadata| found.is_file() && found.len() >= SMALL;
            if !is_stdin(path) && is_large_file(path.metadata()?) {
                return Ok(Self::File(File::open(path)?));
            }
            let (mut source, mut start) = (open(path)?, Vec::new());
            if source.by_ref().take(SMALL).read_to_end(&mut start)? < SMALL as usize {
                return Ok(Self::Bytes(
                    if json { as_json(start)? } else { start }.into(),
                ));
            }
            // A pipe can be read only once. The copy has no name, so no way of ending leaves it behind.
            let spool = tempfile::tempfile().and_then(|mut spool| {
                io::copy(&mut start.chain(source), &mut spool)?;
                Ok(spool)
            });
            spool
                .map(Self::File)
                .context("it could not be copied to the temporary directory (TMPDIR)")
        };
        read().with_context(|| cannot_read(path))
    }
}

/// GitHub reads neither a byte order mark nor UTF-16, and says only that it cannot parse them.
fn as_json(bytes: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let utf16 = [b"\xFF\xFE", b"\xFE\xFF"]
        .iter()
        .any(|mark| bytes.starts_with(*mark));
    ensure!(
        !utf16,
        "it is UTF-16: save it as UTF-8, or name its Content-Type with -H"
    );
    let rest = bytes.strip_prefix(BOM);
    let rest = rest.filter(|rest| serde_json::from_slice::<IgnoredAny>(rest).is_ok());
    Ok(rest.map(<[u8]>::to_vec).unwrap_or(bytes))
}
