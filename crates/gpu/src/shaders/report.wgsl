// Writes the statuses that the caller sees. It runs last, so until then they say that nothing has run.

@group(0) @binding(0) var<storage, read_write> verdicts: Verdicts;
@group(0) @binding(1) var<storage, read_write> statuses: array<u32>;
// What `verdicts.finished_workgroups` is if the device ran all that the host recorded.
@group(0) @binding(2) var<uniform> recorded_workgroups: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&statuses) {
        return;
    }
    var status = atomicLoad(&verdicts.inputs[id.x]);
    let all_finished = atomicLoad(&verdicts.finished_workgroups) == recorded_workgroups;
    if status == SOUND && (!all_finished || atomicLoad(&verdicts.stopped_early) != 0u) {
        status = make_status(0u, LATER_KERNEL_STOPPED);
    }
    statuses[id.x] = status;
}
