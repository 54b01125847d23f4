//! Chooses the cases of a run.

use crate::cases::{self, Case, Check};
use crate::model::Tier;

/// What to run, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Options {
    /// How much of the suite runs.
    #[arg(long, value_enum, default_value_t)]
    pub tier: Tier,
    /// Run only the case of this name, or else those whose names contain it. May be given several times.
    #[arg(long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// Leave out the cases whose names contain this. May be given several times.
    #[arg(long = "skip", value_name = "TEXT")]
    pub skips: Vec<String>,
    /// Run only part I of N, counted from 1. A sanitizer serialises a process, so give it several at once.
    #[arg(long, value_name = "I/N", value_parser = parse_part)]
    pub part: Option<(usize, usize)>,
    /// How many cases run at once [default: one for each core].
    #[arg(long)]
    pub threads: Option<usize>,
    /// Print each case's name to standard error as it starts, to find one that hangs or kills the process.
    #[arg(long)]
    pub verbose: bool,
}

fn parse_part(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(part, parts)| part.parse().ok().zip(parts.parse().ok()));
    numbers.filter(|(part, parts)| (1..=*parts).contains(part)).ok_or("expected a part and their number, such as 2/8")
}

impl Options {
    /// The names of the cases that would run.
    pub fn list(&self) -> Vec<String> {
        self.select().iter().map(|case| case.label().name.clone()).collect()
    }

    pub(super) fn select(&self) -> Vec<Case> {
        let mut cases = cases::all();
        cases.retain(|case| self.tier.includes(case.label().tier));
        let is_whole = |filter: &String| cases.iter().any(|case| case.label().name == *filter);
        let filters: Vec<(&String, bool)> = self.filters.iter().map(|filter| (filter, is_whole(filter))).collect();
        cases.retain(|case| {
            let name = &case.label().name;
            let matches =
                |&(filter, whole): &(&String, bool)| if whole { name == filter } else { name.contains(filter) };
            (filters.is_empty() || filters.iter().any(matches)) && !self.skips.iter().any(|skip| name.contains(skip))
        });
        let Some((part, parts)) = self.part else { return cases };
        // Dealt out in runs, since neighbouring cases share kernels.
        let is_own = |place: usize| (place / 48).checked_rem(parts) == part.checked_sub(1);
        cases.into_iter().enumerate().filter(|&(place, _)| is_own(place)).map(|(_, case)| case).collect()
    }
}
