//! Running the command on the CPU, in a folder of its own.

#![allow(dead_code, reason = "each test program uses a part of this")]

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// The command. QEMU does not follow into a child process, so under it the command needs its own.
pub fn spanwood() -> Command {
    let emulator = std::env::var("SPANWOOD_TEST_EMULATOR").unwrap_or_default();
    let mut words = emulator.split_whitespace().chain([env!("CARGO_BIN_EXE_spanwood")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// A folder that holds `in.csv`, in which to run one of the commands.
pub struct Folder(pub TempDir, &'static str);

impl Folder {
    pub fn new(command: &'static str, input: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.csv"), input).unwrap();
        Self(folder, command)
    }

    /// A folder for `spanwood hdbscan`.
    pub fn with(input: impl AsRef<[u8]>) -> Self {
        Self::new("hdbscan", input)
    }

    /// The same folder, for another command.
    pub fn then(self, command: &'static str) -> Self {
        Self(self.0, command)
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = spanwood();
        command.current_dir(&self.0).arg(self.1).args(args.split_whitespace());
        if !args.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Standard output and standard error of a run that succeeds.
    #[track_caller]
    pub fn run(&self, args: &str) -> (String, String) {
        succeeded(self.command(args).output().unwrap())
    }

    #[track_caller]
    pub fn assert_fails(&self, args: &str, part: &str) {
        let output = self.command(args).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{args}: {message}");
        assert!(message.starts_with("error: ") && message.contains(part), "{args}: {message}");
        assert!(output.stdout.is_empty());
    }

    pub fn add(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// The label column, separated by spaces.
    #[track_caller]
    pub fn labels(&self, args: &str) -> String {
        let (csv, _) = self.run(args);
        let labels: Vec<_> =
            csv.lines().skip(1).map(|row| row.split_once(',').unwrap().0).collect();
        labels.join(" ")
    }
    /// A run that is given `input` on standard input.
    pub fn pipe(&self, args: &str, input: &[u8]) -> Output {
        let mut child = self.command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join(name)).unwrap()).into_owned()
    }
}

#[track_caller]
pub fn succeeded(output: Output) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{err}");
    (out, err)
}
