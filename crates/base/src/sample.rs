//! Picks a sample that depends on nothing but the sizes of what it is picked from.

/// The indices of the items that lie at `count` evenly spaced bytes of them all. So a larger item is
/// likelier to be picked, but none is picked twice.
pub fn spread(sizes: &[u64], count: usize) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut total = 0_u128;
    for &size in sizes {
        total += u128::from(size);
        ends.push(total);
    }
    if total == 0 {
        return Vec::new();
    }
    // The middle of each of `count` equal shares.
    let byte = |share: usize| total * (2 * share as u128 + 1) / (2 * count as u128);
    let mut picks = Vec::from_iter((0..count).map(|share| ends.partition_point(|&end| end <= byte(share))));
    picks.dedup();
    picks
}

#[test]
fn picks_follow_the_bytes() {
    assert_eq!(spread(&[1; 12], 3), [2, 6, 10]);
    assert_eq!(spread(&[0, 100, 0, 1, 1], 4), [1]);
    assert_eq!(spread(&[0, 0], 4), [0_usize; 0]);
    assert_eq!(spread(&[5], 0), [0_usize; 0]);
}
