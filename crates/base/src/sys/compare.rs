//! The match finder's inner steps: comparing bytes with vector instructions, and prefetching.

/// Most matches end within this many bytes, before a vector would pay.
const SHORT: usize = 32;

/// How many leading bytes `a` and `b` share.
#[inline]
pub fn common_len(a: &[u8], b: &[u8]) -> usize {
    let len = portable(&a[..a.len().min(SHORT)], b);
    if len < SHORT { len } else { SHORT + long(&a[SHORT..], &b[SHORT..]) }
}

/// How many trailing bytes `a` and `b` share.
#[inline]
pub fn common_tail(a: &[u8], b: &[u8]) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(x, y)| x == y).count()
}

/// `common_len`, eight bytes at a time.
#[inline]
fn portable(a: &[u8], b: &[u8]) -> usize {
    let mut len = 0;
    for (x, y) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let difference = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if difference != 0 {
            // In little-endian order, the first byte has the lowest bits.
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + a[len..].iter().zip(&b[len..]).take_while(|(x, y)| x == y).count()
}

/// `common_len`, in the way that is fastest on this processor for a long match.
fn long(a: &[u8], b: &[u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        // SAFETY: this processor has AVX2.
        return unsafe { avx2(a, b) };
    }
    portable(a, b)
}

/// `common_len`, 32 bytes at a time.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(a: &[u8], b: &[u8]) -> usize {
    use std::arch::x86_64::{_mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8};
    let mut len = 0;
    for (x, y) in a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0) {
        // SAFETY: the array has the 32 bytes that are loaded, which need no alignment.
        let load = |bytes: &[u8; 32]| unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) };
        // One bit for each byte, the first lowest, which is set where the two agree.
        let same = _mm256_movemask_epi8(_mm256_cmpeq_epi8(load(x), load(y))).cast_unsigned();
        if same != u32::MAX {
            return len + same.trailing_ones() as usize;
        }
        len += 32;
    }
    len + portable(&a[len..], &b[len..])
}

/// Asks for `data[at]` to be brought into the cache. It may be out of range.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(data: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(
            data.as_ptr().wrapping_add(at).cast(),
            std::arch::x86_64::_MM_HINT_T0,
        );
    }
}

#[test]
fn the_vector_path_agrees_with_the_portable_one() {
    let a: Vec<u8> = (0..200).collect();
    for differs_at in 0..a.len() {
        let mut b = a.clone();
        b[differs_at] ^= 0x80;
        for len in [0, 7, 33, 64, 131, 200] {
            let expected = differs_at.min(len);
            assert_eq!(common_len(&a, &b[..len]), expected);
            assert_eq!(long(&a[..len], &b), expected);
            assert_eq!(portable(&a, &b[..len]), expected);
        }
    }
}
