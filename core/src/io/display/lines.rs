//! Brackets, gaps and line breaks around the cells.

use super::shown::{EDGE_ITEMS, ShownAxis};

pub const LINE_WIDTH: usize = 75;
const GAP: &str = "...";

#[derive(Clone, Copy)]
pub struct LineStyle {
    /// The text between the cells of a row.
    pub separator: &'static str,
    /// The column of the opening bracket.
    pub margin: usize,
    /// The column that the closing bracket must not pass.
    pub width: usize,
}

impl LineStyle {
    /// `cells` are in row-major order, and there is at least one.
    pub fn arrange(self, axes: &[ShownAxis], cells: &[String]) -> String {
        let Some((axis, inner_axes)) = axes.split_first() else { return cells[0].clone() };
        let inside = Self { margin: self.margin + 1, width: self.width - 1, ..self };
        let mut parts: Vec<_> =
            cells.chunks(cells.len() / axis.len).map(|cells| inside.arrange(inner_axes, cells)).collect();
        if axis.has_gap {
            parts.insert(EDGE_ITEMS, GAP.into());
        }
        let content =
            if inner_axes.is_empty() { inside.wrap(&parts) } else { parts.join(&inside.line_breaks(inner_axes.len())) };
        format!("[{content}]")
    }

    /// A row, with as many cells on each line as fit, but at least one.
    fn wrap(self, cells: &[String]) -> String {
        let (mut text, mut column) = (cells[0].clone(), self.margin + cells[0].len());
        for cell in &cells[1..] {
            text += self.separator;
            column += self.separator.len() + cell.len();
            if column > self.width {
                text.truncate(text.trim_end().len());
                text += &format!("\n{}", " ".repeat(self.margin));
                column = self.margin + cell.len();
            }
            text += cell;
        }
        text
    }

    fn line_breaks(self, count: usize) -> String {
        format!("{}{}{}", self.separator.trim_end(), "\n".repeat(count), " ".repeat(self.margin))
    }
}
