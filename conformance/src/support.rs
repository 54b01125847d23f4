//! The table of operations and element types.

use ndkeel::DType;

use crate::operations;

const GAPS: &str = "| `Unsupported` without f64 | operations |\n|---|---|\n\
                    | f64 Complex64 | all that compute or rearrange; transfers and views work |\n";

/// A type that a case of this name computes in, whatever its operands are.
pub(crate) fn inner_dtype(_: &str) -> Option<DType> {
    None
}

/// A Markdown table of the records, with a row for each set of element types that some of them run on, and after
/// an empty line a table of the gaps on a device without `f64`.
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
