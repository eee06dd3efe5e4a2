//! The built binary, as a user meets it. It is given no environment but what is set here, and only loopback to reach.

use std::process::{Command, Output};

use serde_json::Value;

/// Nothing listens on this port.
const NOWHERE: &str = "http://127.0.0.1:1";

fn program(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_minion-manager"));
    let nothing = concat!(env!("CARGO_TARGET_TMPDIR"), "/nothing");
    command.args(words.split_whitespace()).env_clear().envs([
        ("HOME", nothing),
        ("KUBECONFIG", nothing),
        ("AWS_ENDPOINT_URL", NOWHERE),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_MAX_ATTEMPTS", "1"),
        ("MINION_MANAGER_LISTEN", "127.0.0.1:0"),
    ]);
    command
}

#[track_caller]
fn success(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// Asserts that it fails with one line that has all these words, and returns its standard output.
#[track_caller]
fn failure(command: &mut Command, code: i32, words: &[&str]) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let line = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(code), "{line}");
    assert!(line.starts_with("error: ") && !line.trim_end().contains(char::is_control), "{line}");
    assert!(words.iter().all(|word| line.contains(word)), "{line}");
    String::from_utf8(stdout).unwrap()
}

#[test]
fn help_has_examples() {
    let live: &[_] = if cfg!(feature = "live") {
        &["run", "status", "plan", "check", "pause", "resume", "retry", "replace", "release"]
    } else {
        &[]
    };
    for subcommand in ["", "demo", "backtest", "completions"].iter().chain(live) {
        assert!(success(&mut program(&format!("{subcommand} --help"))).contains("Examples:"), "{subcommand}");
    }
    assert!(success(&mut program("--version")).contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_wrong_subcommand_is_one_line_with_the_nearest() {
    failure(&mut program("demoo"), 2, &["'demo'", "--help"]);
    failure(program("demo").arg("--\u{1b}[2J\n\u{9b}"), 2, &["demo --help"]);
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(success(&mut program(&format!("completions {shell}"))).contains("backtest"), "{shell}");
    }
    failure(&mut program("completions sh"), 2, &["bash"]);
}

#[test]
fn bash_completes_a_subcommands_flags() {
    let script = success(&mut program("completions bash"))
        + "COMP_WORDS=(minion-manager backtest --no) COMP_CWORD=2
           _minion__manager minion-manager --no backtest; echo ${COMPREPLY[@]}";
    assert!(success(Command::new("bash").args(["-c", &script])).contains("--nodes"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    for words in ["demo", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        success(program(words).stdout(writer));
    }
}

#[test]
fn the_demo_is_short_says_that_it_is_simulated_and_has_colour_only_where_asked() {
    let page = success(&mut program("demo"));
    assert!(page.starts_with("This is a simulation") && page.ends_with("0 pods lost.\n"), "{page}");
    assert!(page.lines().count() <= 100 && !page.contains('\u{1b}'), "{page}");
    assert!(success(program("demo").env("CLICOLOR_FORCE", "1")).contains('\u{1b}'));
}

#[test]
fn the_demos_fleet_ends_on_spot_with_no_pod_lost() {
    let story: Value = serde_json::from_str(&success(&mut program("demo --output json"))).unwrap();
    let total = |when: &str, key: &str| -> f64 {
        story[when].as_array().unwrap().iter().map(|group| group[key].as_f64().unwrap()).sum()
    };
    assert_eq!([total("before", "spot_nodes"), total("before", "on_demand_nodes")], [0.0, 8.0]);
    assert_eq!([total("after", "spot_nodes"), total("after", "on_demand_nodes")], [8.0, 1.0]);
    assert!(total("after", "hourly_cost") < total("before", "hourly_cost") / 2.0);
    assert!(story["pods_lost"] == 0 && story["pods_evicted"].as_u64() >= Some(24));
    let shortage = story["chapters"][3].to_string();
    assert!(shortage.contains("falling back") && shortage.contains("goes back into service"), "{shortage}");
}

#[test]
fn variables_that_are_empty_or_for_other_subcommands_are_harmless() {
    success(program("demo").env("MINION_MANAGER_OUTPUT", "").env("MINION_MANAGER_MAX_SURGE", "lots"));
    failure(program("demo").env("MINION_MANAGER_OUTPUT", "yaml"), 2, &["yaml", "MINION_MANAGER_OUTPUT"]);
}

#[cfg(not(feature = "live"))]
#[test]
fn a_build_without_live_says_what_is_missing() {
    for words in ["", "--cluster-name prod", "run", "status web", "plan", "check", "release --all --yes"] {
        failure(&mut program(words), 1, &["`live` feature"]);
    }
}

#[cfg(feature = "live")]
mod live {
    use std::{
        fs,
        io::{BufRead, BufReader, Read, Write},
        net::{TcpListener, TcpStream},
        process::{Child, Stdio},
        thread,
    };

    use serde_json::json;

    use super::*;

    const CLUSTER: &str = "--cluster-name prod --region us-west-2";

    fn with_credentials(words: &str) -> Command {
        let mut command = program(&format!("{words} {CLUSTER}"));
        command.envs([("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")]);
        command
    }

    fn kubeconfig(name: &str, server: &str) -> String {
        let path = format!("{}/{name}-{}.kubeconfig", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
        });
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    #[test]
    fn a_wrong_flag_is_one_line_with_its_remedy() {
        let cases: [(&str, &[&str]); 17] = [
            ("", &["--cluster-name"]),
            ("--clustername prod", &["'--cluster-name'"]),
            ("--cluster-name prod status", &["the subcommand goes first"]),
            ("--cluster-name prod --cloud gcp", &["gcp", "aws"]),
            ("--cluster-name prod --region us-west-2a", &["such as us-west-2"]),
            ("--cluster-name prod --drain-timeout 15", &["--drain-timeout", "15m"]),
            ("--cluster-name prod --listen 5000", &["--listen"]),
            ("--cluster-name prod --interruption-queue arn:aws:sqs:us-west-2:1:q", &["URL"]),
            ("plan --cluster-name prod --as-if web", &["GROUP=use-spot"]),
            ("plan --cluster-name prod --as-if web=spot", &["use-spot or no-spot"]),
            ("plan --as-if web/max-age=10m", &["from an hour"]),
            ("--cluster-name prod --window 22:00-26:00", &["22:00-26:00", "out of range"]),
            ("status", &["--cluster-name", "KUBECONFIG"]),
            ("pause --for 0s", &["above zero"]),
            ("replace --yes", &["NODE"]),
            ("release --cluster-name prod", &["GROUP", "--all"]),
            ("release web --all --cluster-name prod", &["cannot be used with"]),
        ];
        for (words, expected) in cases {
            failure(&mut program(words), 2, expected);
        }
        failure(&mut program("--cluster-name prod --enter-spot-at 95"), 1, &["--leave-spot-above"]);
    }

    #[test]
    fn upstreams_flags_are_taken_and_missing_credentials_are_named() {
        let upstreams = "--cloud AWS --events-only --refresh-interval 300";
        for words in [upstreams, "run", "status", "plan", "release --all --yes"] {
            failure(&mut program(&format!("{words} {CLUSTER}")), 1, &["no AWS credentials", "--profile"]);
        }
        failure(program("").env("MINION_MANAGER_CLUSTER_NAME", "prod"), 1, &["--region"]);
    }

    #[test]
    fn a_cluster_that_is_not_configured_or_does_not_answer_is_named() {
        for words in ["run", "status"] {
            failure(&mut with_credentials(words), 1, &["KUBECONFIG"]);
            let mut command = with_credentials(words);
            failure(command.env("KUBECONFIG", kubeconfig("away", NOWHERE)), 1, &["API server", "127.0.0.1"]);
        }
    }

    #[test]
    fn a_port_in_use_is_named() {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = taken.local_addr().unwrap().to_string();
        failure(&mut with_credentials(&format!("--listen {address}")), 1, &[&address, "--listen"]);
    }

    #[test]
    fn check_goes_on_past_a_failure() {
        let report = failure(&mut with_credentials("check --output json"), 1, &["2 failures"]);
        let report: Value = serde_json::from_str(&report).unwrap();
        let subjects: Vec<_> = report["findings"].as_array().unwrap().iter().map(|found| &found["subject"]).collect();
        assert_eq!(subjects, ["AWS", "Kubernetes"]);
    }

    /// An API server that tells its version and fails every other call.
    fn ailing_api_server() -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let fields = "major minor gitVersion gitCommit gitTreeState buildDate goVersion compiler platform".split(' ');
        let version = fields.map(|field| (field, "1")).collect::<Value>().to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                let (status, body) = if head.starts_with("GET /version") { (200, &*version) } else { (500, "") };
                let length = body.len();
                write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
                    .ok();
            }
        });
        url
    }

    fn get(address: &str, path: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// Does not outlive a test that fails.
    struct Daemon(Child);

    impl Drop for Daemon {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).ok();
        }
    }

    #[test]
    fn a_follower_is_healthy_and_ready_until_a_signal_ends_it() {
        for signal in ["TERM", "INT"] {
            let mut command = with_credentials("--log-format json");
            command.env("KUBECONFIG", kubeconfig("ailing", &ailing_api_server())).stderr(Stdio::piped());
            let mut daemon = Daemon(command.spawn().unwrap());
            let mut log = BufReader::new(daemon.0.stderr.take().unwrap()).lines().map(Result::unwrap);
            let started: Value = serde_json::from_str(&log.next().unwrap()).unwrap();
            assert!(log.next().unwrap().contains("no replica acts without the Lease"));

            let address = started["listen"].as_str().unwrap();
            assert!(get(address, "/healthz").ends_with("ok\n") && get(address, "/readyz").ends_with("ok\n"));
            assert!(get(address, "/metrics").contains("minion_manager_leader 0"));
            success(Command::new("sh").args(["-c", &format!("kill -{signal} {}", daemon.0.id())]));
            assert!(daemon.0.wait().unwrap().success(), "{signal}");
        }
    }
}
