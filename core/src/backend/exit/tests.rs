//! A child process exits beside a call into a mock library, whose destructor aborts if the call is still live.

use std::process::Command;
use std::sync::mpsc;

use super::*;

const SCENARIO: &str = "NDKEEL_TEST_EXIT_SCENARIO";
const STATUS: i32 = 7;

static IS_CALL_LIVE: AtomicBool = AtomicBool::new(false);

extern "C" fn destructor() {
    if IS_CALL_LIVE.load(SeqCst) {
        std::process::abort();
    }
    // SAFETY: the format has no conversions.
    unsafe { libc::printf(c"[destroyed]".as_ptr()) };
}

fn register_destructor() {
    // SAFETY: the handler does not unwind.
    unsafe { libc::atexit(destructor) };
}

fn exit_beside_a_call(hangs: bool, has_called: bool) {
    register_destructor();
    register_atexit();
    let (report, begun) = mpsc::channel();
    std::thread::spawn(move || {
        // A thread that merely ends must not be taken for an exit.
        std::thread::spawn(|| drop(Pass::new())).join().unwrap();
        let _pass = Pass::new().unwrap();
        IS_CALL_LIVE.store(true, SeqCst);
        if has_called {
            // This destructor is registered after the `atexit` handler, and so would run before it.
            register_destructor();
        }
        report.send(()).unwrap();
        while hangs || !IS_EXITING.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(1));
        }
        IS_CALL_LIVE.store(false, SeqCst);
    });
    begun.recv().unwrap();
    let exit = move || {
        drop(has_called.then(Pass::new));
        print!("[Rust's buffer]");
        // SAFETY: the format has no conversions.
        unsafe { libc::printf(c"[C's buffer]".as_ptr()) };
        std::process::exit(STATUS)
    };
    std::thread::spawn(exit).join().unwrap()
}

#[test]
fn no_destructor_runs_under_a_live_call() {
    if let Ok(scenario) = std::env::var(SCENARIO) {
        return exit_beside_a_call(scenario.contains("hangs"), scenario.contains("has called"));
    }
    let children = ["returns", "returns, has called", "hangs", "hangs, has called"].map(|scenario| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["no_destructor_runs_under_a_live_call", "--nocapture"]).env(SCENARIO, scenario);
        (scenario, std::thread::spawn(move || child.output().unwrap()))
    });
    for (scenario, child) in children {
        let output = child.join().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(STATUS), "{scenario}: {output:?}");
        assert!(printed.contains("[Rust's buffer][C's buffer]"), "{scenario}: {printed}");
        assert_eq!(printed.contains("[destroyed]"), scenario.contains("returns"), "{scenario}: {printed}");
    }
}
