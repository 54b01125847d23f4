//! Gives WGSL the three things that the kernels need and the language lacks.
//!
//! - **Modules.** A source holds just the top-level definitions that its entry point reaches, each from the first file
//!   that has it. So a driver never parses what a kernel does not use, nor meets `f64` in a kernel without it.
//! - **Generics.** A definition with `$` in its name exists for both `32` and `64`. In others, `$` is the kernel's own
//!   precision, `_#` is the suffix of its element type, and `_%` is that suffix with signed integers as unsigned.
//! - **Unrolling.** `@unroll for (var i = FIRST; i < END; i++) { .. }` becomes a block for each constant `i`. Arrays
//!   stay in registers only under constant indices, and wgpu's guard against endless loops can stop a driver from
//!   unrolling.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;

use ndkeel_core::{Error, ErrorKind, Result};

/// The error for a kernel whose source cannot be put together.
pub fn kernel_bug(what: impl Display) -> Error {
    Error::new(ErrorKind::Internal, format!("a wgpu kernel does not link: {what}"))
}

/// Top-level definitions, by name.
pub struct Definitions(HashMap<String, String>);

impl Definitions {
    /// A definition starts in the first column, and the first of one name counts.
    pub fn parse(source: &str) -> Self {
        let mut texts: Vec<String> = Vec::new();
        for line in source.lines().map(|line| line.split("//").next().unwrap_or(line).trim_end()) {
            match texts.last_mut() {
                _ if line.is_empty() => {}
                Some(text) if line.starts_with([' ', '}', ')']) || name_of(text).is_none() => {
                    text.push('\n');
                    text.push_str(line);
                }
                _ => texts.push(line.into()),
            }
        }
        let mut definitions = HashMap::new();
        for (name, text) in texts.iter().rev().filter_map(|text| Some((name_of(text)?, text))) {
            if name.contains('$') {
                definitions.extend(["32", "64"].map(|bits| (name.replace('$', bits), text.replace('$', bits))));
            } else {
                definitions.insert(name.into(), text.clone());
            }
        }
        Self(definitions)
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$".contains(character)
}

fn name_of(definition: &str) -> Option<&str> {
    let keywords = ["fn ", "const ", "struct ", "alias "];
    let rest = match keywords.iter().find_map(|keyword| definition.strip_prefix(keyword)) {
        Some(rest) => rest,
        None if definition.starts_with("@compute") => definition.split_once("fn ")?.1,
        None => definition.split_once("> ")?.1,
    };
    rest.split(|character| !is_in_name(character)).next()
}

fn right_side(definition: &str) -> Option<&str> {
    definition.split_once(" = ")?.1.strip_suffix(';')
}

/// The names in a text, without those of fields.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let paths = text.split(|character| !is_in_name(character) && character != '.');
    let declares_fields = text.starts_with("struct");
    let is_field = move |name: &&str| declares_fields && text.contains(&format!(" {name}:"));
    paths.filter_map(|path| path.split('.').next()).filter(move |name| !name.is_empty() && !is_field(name))
}

pub struct Linker<'a> {
    /// Searched in order.
    pub scopes: Vec<&'a Definitions>,
    /// The meanings of `$`, `_#` and `_%`.
    pub replacements: Vec<(&'a str, &'a str)>,
}

impl Linker<'_> {
    pub fn link(&self, entry: &str) -> Result<String> {
        let (mut source, mut wanted, mut seen) = (String::new(), vec![entry.to_owned()], HashSet::new());
        while let Some(name) = wanted.pop() {
            let Some(text) = self.definition(&name) else { continue };
            if seen.insert(name) {
                let text = self.without_aliases(&text);
                wanted.extend(names_in(&text).collect::<BTreeSet<_>>().into_iter().map(str::to_owned));
                source += &self.unrolled(&text, &[])?;
                source.push('\n');
            }
        }
        Ok(source)
    }

    fn definition(&self, name: &str) -> Option<String> {
        let text = self.scopes.iter().find_map(|scope| scope.0.get(name))?;
        Some(self.replacements.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to)))
    }

    /// Replaces each alias by its meaning. naga takes arrays of the two for different types, and this way an alias can
    /// name a function too.
    fn without_aliases(&self, text: &str) -> String {
        let spelt_out = |piece: &str| {
            let name = piece.trim_end_matches(|character| !is_in_name(character));
            let definition = self.definition(name).filter(|definition| definition.starts_with("alias "));
            let meaning = definition.as_deref().and_then(right_side).map(|meaning| self.without_aliases(meaning));
            meaning.map_or_else(|| piece.to_owned(), |meaning| meaning + &piece[name.len()..])
        };
        text.split_inclusive(|character| !is_in_name(character)).map(spelt_out).collect()
    }

    /// `counters` holds the values of the enclosing unrolled loops.
    fn unrolled(&self, text: &str, counters: &[(&str, usize)]) -> Result<String> {
        let Some((before, rest)) = text.split_once("@unroll for (var ") else { return Ok(text.into()) };
        let parts = || {
            let (counter, rest) = rest.split_once(" = ")?;
            let (first, rest) = rest.split_once("; ")?;
            let (end, rest) = rest.split_once(" < ")?.1.split_once("; ")?;
            let range = self.evaluate(first, counters)?..self.evaluate(end, counters)?;
            Some((counter, range, split_block(rest.split_once('{')?.1)?))
        };
        let (counter, range, (body, after)) =
            parts().ok_or_else(|| kernel_bug(format_args!("cannot unroll {rest}")))?;
        let mut result = before.to_owned();
        for value in range {
            let body = self.unrolled(body, &[&[(counter, value)], counters].concat())?;
            result += &format!("{{ const {counter} = {value};{body}}}");
        }
        Ok(result + &self.unrolled(after, counters)?)
    }

    /// Evaluates a sum of literals, counters, and constants that are such sums.
    fn evaluate(&self, sum: &str, counters: &[(&str, usize)]) -> Option<usize> {
        let term = |term: &str| {
            let counter = || counters.iter().find(|counter| counter.0 == term).map(|counter| counter.1);
            let constant = || self.evaluate(right_side(&self.definition(term)?)?, &[]);
            term.trim_end_matches('u').parse().ok().or_else(counter).or_else(constant)
        };
        sum.split(" + ").map(term).sum()
    }
}

/// The text before the brace that closes a block, and the text after it.
fn split_block(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(sources: &[&str]) -> Result<String> {
        let scopes: Vec<_> = sources.iter().map(|source| Definitions::parse(source)).collect();
        Linker { scopes: scopes.iter().collect(), replacements: vec![("$", "32")] }.link("main")
    }

    #[test]
    fn only_what_is_reached_is_linked_and_earlier_files_win() {
        let library = "fn twice$(x: f$) -> f$ {\n    return K * x; // unused\n}\nconst K = 1;\nconst unused = 0;";
        let source = link(&["fn main() { twice$(p.unused); }\nconst K = 2;", library]).unwrap();
        assert!(source.contains("fn twice32(x: f32)") && source.contains("K = 2"), "{source}");
        assert!(!source.contains("64") && !source.contains("K = 1") && !source.contains("const unused"), "{source}");
    }

    #[test]
    fn inner_loops_unroll_from_outer_counters() {
        let main =
            "fn main() {\n @unroll for (var i = 0u; i < N; i++) { @unroll for (var j = i + 1u; j < N; j++) {f();}}\n}";
        let source = link(&[main, "const N = 4u;"]).unwrap();
        assert_eq!((source.matches("f();").count(), source.matches("const j = 3;").count()), (6, 3));
        assert_eq!(link(&[main]).unwrap_err().kind(), ErrorKind::Internal);
    }
}
