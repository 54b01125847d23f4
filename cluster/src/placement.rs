//! Which of a node's devices each of its ranks takes.

use ndkeel::Device;

use crate::call::{Collective, LocalResult};
use crate::vote::digest;

/// The names for [`ndkeel::open`] of which a node may have several devices.
const GPU_BACKENDS: [&str; 2] = ["cuda", "wgpu"];

/// Opens this rank's device. `neighbours` are the ranks on this node, this one among them.
pub fn open(call: &Collective, neighbours: &[usize], name: &str) -> LocalResult<Device> {
    let on_node = |own: u64| call.gather(&[own]).map(|all| neighbours.iter().map(|&it| all[it]).collect::<Vec<_>>());
    let place = neighbours.partition_point(|&other| other < call.rank);
    // The node's first rank chooses for all: a GPU that admits one process would turn the others to the CPU.
    let best = (name == "auto" && place == 0).then(|| digest(ndkeel::choose().device.info().name.as_bytes()));
    let best = on_node(best.unwrap_or(0))?[0];
    let best = GPU_BACKENDS.into_iter().find(|backend| digest(format!("{backend}:0").as_bytes()) == best);
    let name = if name == "auto" { best.unwrap_or("cpu") } else { name };
    let is_any_gpu = GPU_BACKENDS.contains(&name);

    // Each rank tries the GPU with its own number, so that none opens another just to count them.
    let own = if is_any_gpu { ndkeel::open(&format!("{name}:{place}")) } else { ndkeel::open(name) };
    // wgpu lists software and built-in adapters after the best ones. Only adapters of the first one's model count.
    let model = |it: &Device| 1 | digest(if name == "wgpu" { it.info().description.as_bytes() } else { &[] });
    let models = on_node(own.as_ref().map_or(0, model))?;
    let device = match gpu_to_share(place, &models).filter(|_| is_any_gpu) {
        Some(number) => ndkeel::open(&format!("{name}:{number}"))?,
        None => own?,
    };

    let chosen = on_node(digest(device.info().name.as_bytes()))?;
    let sharers = chosen.iter().filter(|&&other| other == chosen[place]).count();
    device.set_memory_budget(device.memory().budget / sharers as u64)?;
    Ok(device)
}

/// The GPU that a rank shares if its number is past the node's last. `models` has 0 for each number that did not open.
fn gpu_to_share(place: usize, models: &[u64]) -> Option<usize> {
    let count = models.iter().rposition(|&model| model != 0 && model == models[0])? + 1;
    (place >= count).then_some(place % count)
}

#[cfg(test)]
mod tests {
    use super::gpu_to_share;

    #[test]
    fn ranks_past_the_last_gpu_share_in_turn() {
        let choices = |models: &[u64]| (0..models.len()).map(|place| gpu_to_share(place, models)).collect::<Vec<_>>();
        assert_eq!(choices(&[1, 1, 0, 0, 0]), [None, None, Some(0), Some(1), Some(0)]);
        assert_eq!(choices(&[1, 3, 0]), [None, Some(0), Some(0)], "an adapter of another model is passed over");
        assert_eq!(choices(&[1, 0, 1]), [None; 3], "a GPU before the last that does not open is an error");
        assert_eq!(choices(&[0, 0]), [None; 2], "so is having none");
    }
}
