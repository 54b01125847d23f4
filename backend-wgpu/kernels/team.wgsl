// TEAM threads that work on one matrix or one column: a whole workgroup, or a lone thread among others.

const THREADS = select(TEAM, 64u, TEAM == 1u);

fn own_team() -> u32 { return select(group, own_item(), TEAM == 1u); }
fn own_lane() -> u32 { return thread % TEAM; }

// Lets the lanes see what the others wrote to arrays.
fn team_sync() {
    if TEAM > 1u {
        storageBarrier();
    }
}

var<workgroup> team_terms: array<vec4<Real>, TEAM>;

// Four sums at once. Every lane gets the same bits, so all take the same branches.
fn team_sum(own: vec4<Real>) -> vec4<Real> {
    if TEAM == 1u {
        return own;
    }
    team_terms[thread] = own;
    for (var half = TEAM / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            team_terms[thread] += team_terms[thread + half];
        }
    }
    return workgroupUniformLoad(&team_terms[0]);
}

struct Candidate {
    size: u$,
    index: u32,
}

var<workgroup> team_candidates: array<Candidate, TEAM>;

// The lowest index among those of the largest size.
fn team_best(own: Candidate) -> u32 {
    if TEAM == 1u {
        return own.index;
    }
    team_candidates[thread] = own;
    for (var half = TEAM / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            let mine = team_candidates[thread];
            let other = team_candidates[thread + half];
            if other.size > mine.size || (other.size == mine.size && other.index < mine.index) {
                team_candidates[thread] = other;
            }
        }
    }
    return workgroupUniformLoad(&team_candidates[0].index);
}
