// Sums and pivot searches across a team: the TEAM threads, or lanes, that work on one matrix or one column. A team is a
// whole workgroup, or with TEAM = 1 a single thread, of which a workgroup then has 64.

const THREADS = select(TEAM, 64u, TEAM == 1u);

fn own_team() -> u32 { return select(group, own_item(), TEAM == 1u); }
fn own_lane() -> u32 { return thread % TEAM; }

// Lets the lanes see what the others wrote to arrays.
fn team_sync() {
    if TEAM > 1u {
        storageBarrier();
    }
}

var<workgroup> team_terms: array<Real, 4u * TEAM>;
var<workgroup> team_totals: array<Real, 4>;

// Four sums at once, each by a quarter of the lanes. Every lane gets the same bits, so all take the same branches.
fn team_sum(own: vec4<Real>) -> vec4<Real> {
    if TEAM == 1u {
        return own;
    }
    const QUARTER = (TEAM + 3u) / 4u;
    @unroll for (var sum = 0u; sum < 4; sum++) {
        team_terms[sum * TEAM + thread] = own[sum];
    }
    workgroupBarrier();
    let at = 4u * thread;
    let lane = thread % QUARTER;
    var total = (team_terms[at] + team_terms[at + 1u]) + (team_terms[at + 2u] + team_terms[at + 3u]);
    for (var half = QUARTER / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            team_terms[at] = total;
        }
        workgroupBarrier();
        if lane < half {
            total += team_terms[at + 4u * half];
        }
    }
    if lane == 0u {
        team_totals[thread / QUARTER] = total;
    }
    let totals = workgroupUniformLoad(&team_totals);
    return vec4(totals[0], totals[1], totals[2], totals[3]);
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
