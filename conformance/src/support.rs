//! The table of operations and element types, and the gaps that a device may declare.

use ndkeel::backend::Operation;
use ndkeel::{DType, DeviceInfo};

use crate::case::Label;
use crate::operations;

const GAPS: &str = "\
| `Unsupported` | where |
|---|---|
| `eig` `eig_each` `eigvals` | wgpu |
| raw pointers and DLPack | wgpu |
| all that computes on or rearranges f64 or Complex64; transfers and views work | wgpu adapters without f64 |
";

/// Whether a case needs a type or an operation that the device says it lacks.
pub(crate) fn is_declared_gap(label: &Label, device: &DeviceInfo) -> bool {
    let mut dtypes = label.dtypes.iter().copied();
    let mut operations = label.name.split('/').filter_map(|part| match part {
        "eig" | "eig_each" | "eigvals" => Some(Operation::Eig),
        "dlpack" => Some(Operation::Sharing),
        _ => None,
    });
    dtypes.any(|dtype| device.unsupported_dtypes.contains(&dtype))
        || operations.any(|operation| device.unsupported_operations.contains(&operation))
}

/// A Markdown table of the records, with a row for each set of element types that some of them run on, and after
/// an empty line a table of the gaps.
pub fn support_table() -> String {
    format!("{}\n{GAPS}", records_by_type())
}

fn records_by_type() -> String {
    let mut rows: Vec<(Vec<DType>, Vec<String>)> = Vec::new();
    for operation in operations::all() {
        let dtypes: Vec<_> = DType::ALL.iter().copied().filter(|it| operation.typed.dtypes.contains(it)).collect();
        let name = format!("`{}`", operation.name);
        match rows.iter_mut().find(|row| row.0 == dtypes) {
            Some((_, names)) => names.push(name),
            None => rows.push((dtypes, vec![name])),
        }
    }
    let lines = rows.iter().map(|(dtypes, names)| {
        let dtypes: Vec<_> = dtypes.iter().map(DType::to_string).collect();
        format!("| {} | {} |\n", dtypes.join(" "), names.join(" "))
    });
    std::iter::once("| element types | operations |\n|---|---|\n".into()).chain(lines).collect()
}
