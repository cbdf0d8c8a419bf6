// Counts a workgroup as finished, once all of its lanes are here. The kernel declares `verdicts`.
fn finish_workgroup(lane: u32) {
    workgroupBarrier();
    if lane == 0u {
        atomicAdd(&verdicts.finished_workgroups, 1u);
    }
}
