
/// Whether `MUTANT` names this mutant. With `REACHED`, notes in that file that a test came here.
fn is_mutant(number: usize) -> bool {
    use std::io::Write;
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static CHOSEN: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
    static IS_NOTED: [AtomicBool; 1 << 14] = [const { AtomicBool::new(false) }; 1 << 14];
    if CHOSEN.is_none() && !IS_NOTED[number].load(Relaxed) {
        IS_NOTED[number].store(true, Relaxed);
        let path = std::env::var("REACHED").unwrap();
        let mut file = std::fs::File::options().append(true).open(path).unwrap();
        file.write_all(format!("{number}\n").as_bytes()).unwrap();
    }
    *CHOSEN == Some(number)
}
