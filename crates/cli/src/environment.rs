//! Changes the process's environment, which is safe only while it has one thread.
#![allow(unsafe_code)]

/// `native` means every GPU of the machine, and NVIDIA's driver would list only those that this variable names.
///
/// `main` calls this first.
pub fn show_all_gpus() {
    // SAFETY: no other thread has been started yet.
    unsafe { std::env::remove_var("CUDA_VISIBLE_DEVICES") };
}
