//! A server at the fixtures' address, which records requests and gives answers that no fixture holds.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use ghpace_tests::eventually;

use crate::ADDRESS;

pub struct GitHub {
    heads: mpsc::Receiver<String>,
    is_stopped: Arc<AtomicBool>,
}

impl GitHub {
    /// Waits while another test has the port.
    pub fn start() -> Self {
        let mut listener = None;
        eventually(&format!("{ADDRESS} is free"), || {
            listener = TcpListener::bind(ADDRESS).ok();
            listener.is_some()
        });
        let (sender, heads) = mpsc::channel();
        let is_stopped = Arc::<AtomicBool>::default();
        let must_stop = is_stopped.clone();
        thread::spawn(move || {
            for stream in listener.unwrap().incoming() {
                if must_stop.load(Ordering::SeqCst) {
                    return;
                }
                serve(&stream.unwrap(), &sender);
            }
        });
        Self { heads, is_stopped }
    }

    /// The heads of the requests since the last call, in lower case.
    pub fn take_requests(&self) -> Vec<String> {
        self.heads.try_iter().collect()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(ADDRESS);
    }
}

fn serve(mut stream: &TcpStream, heads: &mpsc::Sender<String>) {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    head.make_ascii_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();

    let answer = if head.contains("if-none-match: \"first\"") {
        "304 Not Modified\r\nconnection: close\r\n\r\n"
    } else {
        "200 OK\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: 8\r\n\r\n{\"id\":8}"
    };
    heads.send(head).unwrap();
    write!(stream, "HTTP/1.1 {answer}").unwrap();
}
