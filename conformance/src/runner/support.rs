//! The table of operations and dtypes, and the gaps that a device may declare.

use ndkeel::DType;

use crate::operations;

const GAPS: &str = "\
| `Unsupported` | where |
|---|---|
| `eig` `eig_each` `eigvals` | wgpu |
| raw pointers and DLPack | wgpu |
| all that computes on or rearranges f64 or Complex64; transfers and views work | wgpu adapters without f64 |
";

/// A Markdown table of the operations, with a row for each set of dtypes that some of them run on, and after
/// an empty line a table of the gaps.
pub fn support_table() -> String {
    format!("{}\n{GAPS}", operations_by_dtype())
}

fn operations_by_dtype() -> String {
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
        let dtypes: Vec<_> = dtypes.iter().map(|dtype| dtype.name()).collect();
        format!("| {} | {} |\n", dtypes.join(" "), names.join(" "))
    });
    std::iter::once("| element types | operations |\n|---|---|\n".into()).chain(lines).collect()
}
