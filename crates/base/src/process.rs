//! How kernpress's own programs set up their process. The library's operations never call this.

use crate::output::temporary;
use crate::sys::os;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// How long the last words may take. A full pipe must not keep the program alive.
const PATIENCE: Duration = Duration::from_millis(200);

/// From here on, a signal removes the temporary files, calls `last_words`, and ends the process as it would have.
pub fn prepare_process(last_words: impl FnOnce() + Send + 'static) {
    os::watch_for_the_end(|die| {
        temporary::remove_all_then(|| {
            let (speaking, spoken) = mpsc::channel::<()>();
            let _ = thread::Builder::new().spawn(move || {
                last_words();
                drop(speaking);
            });
            let _ = spoken.recv_timeout(PATIENCE);
            die();
        });
    });
}
