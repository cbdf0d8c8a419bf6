//! The hash in a compressed bundle's header: the first eight bytes of the plain bundle's MD5.

use crate::base::error::Result;
use crate::base::work::Work;
use md5::{Digest, Md5};
use std::sync::mpsc::{self, Receiver, TrySendError};
use std::sync::{Mutex, PoisonError};

/// How many parts may wait to be hashed. A part is at most a block of 128 KiB.
const BACKLOG: usize = 32;

/// The hash that a header holds for these plain bytes.
pub fn hash<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> [u8; 8] {
    truncate(parts.into_iter().fold(Md5::new(), Md5::chain_update))
}

fn truncate(md5: Md5) -> [u8; 8] {
    let digest = md5.finalize();
    std::array::from_fn(|index| digest[index])
}

struct Hasher {
    md5: Md5,
    parts: Receiver<Vec<u8>>,
}

/// The hash of the parts that `produce` shows to its argument. MD5 is slower than decoding, so a free
/// thread computes it as the parts arrive.
pub fn hash_beside(
    work: &Work,
    produce: impl FnOnce(&dyn Fn(&[u8])) -> Result<()> + Send,
) -> Result<[u8; 8]> {
    let (sender, parts) = mpsc::sync_channel(BACKLOG);
    let hasher = Mutex::new(Hasher { md5: Md5::new(), parts });
    let shared = &hasher;
    let send = move |part: &[u8]| {
        let Err(TrySendError::Full(part)) = sender.try_send(part.to_vec()) else { return };
        // While no thread has taken the hashing on, the producer clears the backlog itself.
        if let Ok(mut hasher) = shared.try_lock() {
            let Hasher { md5, parts } = &mut *hasher;
            parts.try_iter().for_each(|part| md5.update(part));
        }
        sender.send(part).expect("the receiver outlives the sender");
    };
    let hash_to_the_end = || {
        let Hasher { md5, parts } = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        parts.iter().for_each(|part| md5.update(part));
    };
    let (produced, ()) = work.join(move || produce(&send), hash_to_the_end);
    produced?;
    Ok(truncate(hasher.into_inner().unwrap_or_else(PoisonError::into_inner).md5))
}

#[test]
fn the_hash_is_the_same_with_and_without_a_free_thread() {
    let parts = Vec::from_iter((0..10 * BACKLOG).map(usize::to_le_bytes));
    for threads in [1, 2] {
        let mut work = Work::default();
        work.threads = std::num::NonZeroUsize::new(threads);
        let found = hash_beside(&work, |show| {
            parts.iter().for_each(|part| show(part));
            Ok(())
        });
        assert_eq!(found.unwrap(), hash([parts.concat()]));
    }
    // The first of the test vectors in RFC 1321.
    assert_eq!(hash([b""]), 0xd41d_8cd9_8f00_b204_u64.to_be_bytes());
}
