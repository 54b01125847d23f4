//! Describes this machine's devices and libraries, for the `devices` command.

use ndkeel::Device;

pub fn describe() -> String {
    let mut lines = describe_kind("cuda");
    #[cfg(feature = "cuda")]
    for library in ndkeel::backends::CudaBackend::libraries() {
        lines.push(format!("    {}", library.unwrap_or_else(|error| format!("missing: {error}"))));
    }
    lines.extend(["wgpu", "cpu"].into_iter().flat_map(describe_kind));
    lines.push(format!("auto chooses {}\n", ndkeel::choose().device.info().name));
    lines.join("\n")
}

fn describe_kind(kind: &str) -> Vec<String> {
    let mut opened = (0..).map(|number| ndkeel::open(&format!("{kind}:{number}"))).peekable();
    if let Some(Err(reason)) = opened.peek() {
        return vec![format!("{kind} is unavailable: {reason}")];
    }
    opened.map_while(Result::ok).map(|device| describe_device(&device)).collect()
}

fn describe_device(device: &Device) -> String {
    let gibibytes = |bytes: u64| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30));
    let free = device.free_memory().map(|free| format!(", {} free", gibibytes(free))).unwrap_or_default();
    let gaps: String = device.info().unsupported_dtypes.iter().map(|dtype| format!(", no {dtype}")).collect();
    format!("{device}: {}{free}{gaps}", gibibytes(device.info().total_memory))
}
