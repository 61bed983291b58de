//! Rewrites the URL fields of JSON as it streams by, and leaves every other byte as it is.

use super::UrlMap;

/// Longer than any key that matters.
const MAX_KEY_BYTES: usize = 64;
/// URL fields that lead to web pages, or whose values users supply.
const NON_API_URL_FIELDS: [&[u8]; 5] = [
    b"html_url",
    b"target_url",
    b"details_url",
    b"log_url",
    b"environment_url",
];
/// Objects whose keys and values users supply.
const USERS_OBJECTS: [&[u8]; 5] = [
    b"payload",
    b"client_payload",
    b"config",
    b"inputs",
    b"custom_properties",
];

pub struct Rewriter {
    urls: UrlMap,
    /// How much of a string decides whether it is swapped, or is a key that matters.
    prefix_length: usize,
    in_string: bool,
    after_backslash: bool,
    /// The start of the latest string.
    start: Vec<u8>,
    /// Whether `start` is a URL that has yet to be written out.
    is_withheld: bool,
    /// What the latest key says of the value to come.
    field: Field,
    /// How deep inside a user's object.
    users_depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Url,
    Users,
    Other,
}

impl Field {
    fn named(key: &[u8]) -> Self {
        match key {
            _ if key.len() >= MAX_KEY_BYTES || NON_API_URL_FIELDS.contains(&key) => Self::Other,
            _ if USERS_OBJECTS.contains(&key) => Self::Users,
            b"url" | b"href" | b"self" | b"git" | [.., b'_', b'u', b'r', b'l'] => Self::Url,
            _ => Self::Other,
        }
    }
}

impl Rewriter {
    pub fn new(urls: UrlMap) -> Self {
        Self {
            prefix_length: MAX_KEY_BYTES.max(urls.longest() + 1),
            urls,
            in_string: false,
            after_backslash: false,
            start: Vec::new(),
            is_withheld: false,
            field: Field::Other,
            users_depth: 0,
        }
    }

    pub fn push(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(input.len() + self.prefix_length);
        while let Some((&byte, rest)) = input.split_first() {
            input = if self.in_string {
                self.string(input, &mut output)
            } else {
                self.structure(byte);
                output.push(byte);
                rest
            };
        }
        output
    }

    fn structure(&mut self, byte: u8) {
        match byte {
            b':' if self.users_depth == 0 => return self.field = Field::named(&self.start),
            b'"' => {
                (self.in_string, self.is_withheld) = (true, self.field == Field::Url);
                self.start.clear();
            }
            b'{' | b'[' if self.users_depth > 0 || self.field == Field::Users => {
                self.users_depth += 1
            }
            b'}' | b']' => self.users_depth = self.users_depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => return,
            _ => {}
        }
        self.field = Field::Other;
    }

    /// Takes a string up to its next quote or backslash, and returns the input after that.
    fn string<'a>(&mut self, input: &'a [u8], output: &mut Vec<u8>) -> &'a [u8] {
        let escaped = usize::from(self.after_backslash);
        let stop = memchr::memchr2(b'"', b'\\', &input[escaped..]).map(|place| place + escaped);
        let (text, rest) = input.split_at(stop.map_or(input.len(), |place| place + 1));
        let last = stop.map(|place| input[place]);
        (self.in_string, self.after_backslash) = (last != Some(b'"'), last == Some(b'\\'));

        let content = text.len() - usize::from(!self.in_string);
        let (noted, beyond) = text.split_at(content.min(self.prefix_length - self.start.len()));
        self.start.extend_from_slice(noted);
        if !self.is_withheld {
            output.extend_from_slice(text);
        } else if !beyond.is_empty() {
            self.is_withheld = false;
            self.urls.write(&self.start, output);
            output.extend_from_slice(beyond);
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` is GitHub's root where it must be swapped, and `%` where it must stay.
    const DOCUMENTS: [&str; 6] = [
        r#"{"url":"@/repos/a/b","owner":{"repos_url" : "@/users/a/repos{?type}"},"root_url":"@"}"#,
        r#"[{"_links":{"self":{"href":"@/x"}},"body":"%/x","title":"see \"url\":\"%/x\" \\","url":"@/é"}]"#,
        r#"{"url":"%.example/x","tags":["url","%/x"],"url":null,"name":"%/x","url":["%/x"],"curl":"%/x"}"#,
        r#"{"payload":{"url":"%/x","a":[{"url":"%/x"}],"b":"}"},"url":"@/x","config":"","url":"@/y"}"#,
        r#"{"target_url":"%/x","html_url":"%/x","url":"https://other.example/?to=%/x"}"#,
        r#"{"url":"@/a-path-that-goes-on/for-longer-than-the-start-that-is-kept/and-\"then\"-some"}"#,
    ];

    #[test]
    fn only_url_fields_change_however_the_stream_is_cut() {
        let (github, relay) = ("https://api.github.com", "http://localhost:1");
        for document in DOCUMENTS {
            let input = document.replace(['@', '%'], github);
            for size in 1..=input.len() {
                let mut rewriter =
                    Rewriter::new(UrlMap::from_iter([(github.into(), relay.into())]));
                let output: Vec<_> = input
                    .as_bytes()
                    .chunks(size)
                    .flat_map(|chunk| rewriter.push(chunk))
                    .collect();
                assert_eq!(
                    String::from_utf8(output).unwrap(),
                    document.replace('@', relay).replace('%', github),
                    "in {size}s"
                );
            }
        }
    }
}
