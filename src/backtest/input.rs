//! Opening a user's file, and saying what is wrong with it and where.

use std::{
    borrow::Cow,
    cell::Cell,
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, Chain, Cursor, Read},
    path::Path,
    rc::Rc,
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

const MOST_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "it is larger than 1 GiB; keep only the instance type and the period that you need";
pub(super) const NOT_UTF8: &str = "it is not UTF-8 text; save it again as UTF-8 (\"CSV UTF-8\" in Excel)";
/// How much of a file is looked at to tell its format.
const HEAD_BYTES: u64 = 64 << 10;

/// One line that gives the file, the line if there is one, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct InputError {
    place: String,
    problem: String,
}

impl InputError {
    pub(super) fn new(place: impl Display, problem: impl Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }

    pub(super) fn at(file: &Path, line: u64, problem: impl Display) -> Self {
        Self::new(format_args!("{}, line {line}", file.display()), problem)
    }

    pub(super) fn io(file: &Path, error: &io::Error) -> Self {
        Self::new(file.display(), format_args!("cannot be read: {error}"))
    }

    pub(super) fn json(file: &Path, line: u64, error: serde_json::Error, remedy: &str) -> Self {
        if error.is_io() {
            return Self::io(file, &error.into());
        }
        // serde_json counts lines from where it began to read, which may be below a title.
        let message = error.to_string().replace("expected f64", "expected a number");
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause = if error.is_eof() { "it is cut short".into() } else { shortened(cause, 160) };
        Self::at(file, line, format_args!("cannot read the JSON at column {}: {cause}; {remedy}", error.column()))
    }
}

/// Text from a file, short and with nothing in it that a terminal would act on.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text, 60))
}

fn shortened(text: &str, most: usize) -> String {
    text.chars().take(most).chain(text.chars().nth(most).map(|_| '…')).collect()
}

type Decoded = DecodeReaderBytes<File, Vec<u8>>;

/// A file or a pipe, as UTF-8.
pub(super) struct Input {
    head: Vec<u8>,
    rest: Decoded,
}

impl Input {
    pub fn open(file: &Path) -> Result<Self, InputError> {
        let unreadable = |error| InputError::io(file, &error);
        let bytes = File::open(file).map_err(unreadable)?;
        if bytes.metadata().map_err(unreadable)?.len() > MOST_BYTES {
            return Err(InputError::new(file.display(), TOO_LARGE));
        }
        let (mut head, mut rest) = (Vec::new(), DecodeReaderBytesBuilder::new().build(bytes));
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
        if head.trim_ascii().is_empty() {
            return Err(InputError::new(file.display(), "it is empty; export it again"));
        }
        Ok(Self { head, rest })
    }

    pub fn head(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.head)
    }

    pub fn into_lines(self) -> Lines {
        let source = BufReader::new(Cursor::new(self.head).chain(self.rest));
        Lines { source, allowance: MOST_BYTES, last_byte: b'\n', number: LineNumber::default() }
    }
}

/// The line that a parser has got to.
pub(super) type LineNumber = Rc<Cell<u64>>;

/// Hands out at most one line a read, so that the line is known whatever a parser buffers. The `csv` crate's own count
/// is off after blank lines and carriage returns.
pub(super) struct Lines {
    source: BufReader<Chain<Cursor<Vec<u8>>, Decoded>>,
    allowance: u64,
    last_byte: u8,
    number: LineNumber,
}

impl Lines {
    pub fn number(&self) -> LineNumber {
        Rc::clone(&self.number)
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.source.fill_buf()?;
        let line = available.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
        let length = (&mut &*line).read(buffer)?;
        if let Some(&last_byte) = line.get(..length).and_then(<[u8]>::last) {
            if self.last_byte == b'\n' || (self.last_byte == b'\r' && line != b"\n") {
                self.number.update(|number| number + 1);
            }
            self.last_byte = last_byte;
        }
        self.source.consume(length);
        self.allowance = self.allowance.checked_sub(length as u64).ok_or_else(|| io::Error::other(TOO_LARGE))?;
        Ok(length)
    }
}

/// A file that lasts as long as a test needs it.
#[cfg(test)]
pub(super) struct Scratch(pub tempfile::TempPath);

#[cfg(test)]
impl Scratch {
    pub fn holding(content: impl AsRef<[u8]>) -> Self {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, content).unwrap();
        Self(path)
    }

    /// The error, with FILE for this file's path.
    pub fn message(&self, error: InputError) -> String {
        error.to_string().replace(self.0.to_str().unwrap(), "FILE")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(file: &Scratch) -> String {
        file.message(Input::open(&file.0).err().unwrap())
    }

    #[test]
    fn a_huge_file_is_refused_by_its_size() {
        let file = Scratch::holding("");
        File::create(&file.0).unwrap().set_len(MOST_BYTES + 1).unwrap();
        assert_eq!(refusal(&file), format!("FILE: {TOO_LARGE}"));
    }

    #[test]
    fn a_stream_is_cut_off_at_its_allowance() {
        let file = Scratch::holding("one\ntwo\n");
        let read = |allowance| {
            let mut lines = Lines { allowance, ..Input::open(&file.0).unwrap().into_lines() };
            io::copy(&mut lines, &mut io::sink()).map_err(|error| error.to_string())
        };
        assert_eq!(read(8), Ok(8));
        assert_eq!(read(7), Err(TOO_LARGE.into()));
    }

    #[test]
    fn a_file_of_blanks_is_empty() {
        assert_eq!(refusal(&Scratch::holding("\u{feff}\r\n")), "FILE: it is empty; export it again");
    }

    #[test]
    fn a_character_may_straddle_the_end_of_the_head() {
        let text = format!("a{}", "é".repeat(HEAD_BYTES as usize));
        let file = Scratch::holding(&text);
        assert_eq!(io::read_to_string(Input::open(&file.0).unwrap().into_lines()).unwrap(), text);
    }

    #[test]
    fn quoted_text_is_short_and_harmless() {
        assert_eq!(quoted("a\u{1b}[0m\n"), r#""a\u{1b}[0m\n""#);
        assert_eq!(quoted(&"é".repeat(61)), format!("\"{}…\"", "é".repeat(60)));
    }
}
