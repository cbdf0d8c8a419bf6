//! Signals, and the limits of the process.

use libc::c_int;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::sync::{Arc, mpsc};
use std::thread;

const FATAL_SIGNALS: [i32; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU];

/// From here on, a signal calls `clean_up` with a function that ends the process as the signal would have.
/// A shell stops a loop only for a program that died of the signal.
pub fn watch_for_the_end(clean_up: impl FnOnce(&dyn Fn()) + Send + 'static) {
    // Catching this turns a write past the file-size limit into an ordinary error.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    explain_bus_errors();
    // The more outputs can stay open, the fewer need a temporary name.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    // Where no thread or descriptor is to be had, the signals keep their default, and still end the process.
    let (installing, installed) = mpsc::channel::<()>();
    let watcher = thread::Builder::new().spawn(move || {
        let caught = Signals::new(FATAL_SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)));
        drop(installing);
        if let Some(signal) = caught.ok().and_then(|mut caught| caught.forever().next()) {
            clean_up(&|| drop(signal_hook::low_level::emulate_default_handler(signal)));
        }
    });
    if watcher.is_ok() {
        let _ = installed.recv();
    }
}

/// Whether the process was started with `signal` ignored, as `nohup` arranges.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes the process exit with 1 and say why, when a mapped file is cut short under it.
fn explain_bus_errors() {
    extern "C" fn explain(_: c_int) {
        const MESSAGE: &[u8] = b"kernpress: error: an input was cut short or became unreadable while it \
            was being read; run the command again\n";
        // SAFETY: both calls are allowed in a signal handler, and the message is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler has the signature that `signal` expects, and never returns to the fault.
    unsafe { libc::signal(libc::SIGBUS, explain as extern "C" fn(c_int) as libc::sighandler_t) };
}
