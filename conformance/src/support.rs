//! The table of operations and element types.

use ndkeel::DType;

use crate::operations;

/// A Markdown table with a row for each operation. A cell holds the number of samples that the `full` tier runs for
/// that element type, and is empty where the operation does not take it.
pub fn support_table() -> String {
    let row = |first: &str, cell: &dyn Fn(DType) -> String| {
        format!("| {first} | {} |\n", DType::ALL.iter().map(|&dtype| cell(dtype)).collect::<Vec<_>>().join(" | "))
    };
    let rows = operations::all().into_iter().map(|operation| {
        let samples = operation.samples();
        row(&format!("`{}`", operation.name), &|dtype| match operation.typed.dtypes.contains(&dtype) {
            true => samples.iter().filter(|(_, sample)| sample.dtype == dtype).count().to_string(),
            false => String::new(),
        })
    });
    [row("operation", &|dtype| dtype.to_string()), row("---", &|_| "--:".into())].into_iter().chain(rows).collect()
}
