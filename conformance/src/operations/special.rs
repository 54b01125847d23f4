//! The special functions, against the values that `numpy/special.py` records, and within their documented bounds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ndkeel::{Array, DType, ErrorKind, KeepDims, Result, special};

use super::reductions::{judge_fold, pairwise_epsilons};
use super::shapes::{map_lanes, resolve};
use crate::data::{Fill, RecordedArray, TestArray, TestElement, TestLayout, Value, epsilon, input, smallest_normal};
use crate::model::Coverage::{Full, FullOne, SpreadF32};
use crate::model::Wanted::{Exactly, Near};
use crate::model::{Invocation, OpSpec, SamplePlan, Trial, TypedCall, Verdict, Wanted, typed};

/// The arguments and then the values, under keys such as `erf/f32`.
static RECORDED: LazyLock<BTreeMap<String, Vec<RecordedArray>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../numpy/special.json")).expect("special.py wrote it"));

/// What the error at `x` is relative to, if the value is less.
type Floor = fn(f64) -> f64;

macro_rules! recorded {
    ($name:ident($($place:literal),*), $epsilons:literal, $floor:expr) => {{
        let call = typed!(REAL_FLOATS, |call| {
            special::$name($(argument::<T>(call, stringify!($name), $place)?),*).eval()
        });
        let judge = move |trial: &Trial| judge_recorded(trial, stringify!($name), $epsilons, $floor);
        OpSpec::new(concat!("special_", stringify!($name)), call, plan_recorded, judge)
    }};
}

pub fn specs() -> Vec<OpSpec> {
    let none: Floor = |_| 0.0;
    let along = |name, call: TypedCall, model: fn(&Lane, f64) -> Wanted| {
        OpSpec::new(name, call, plan_lanes, move |trial| {
            let (values, dtype) = (&trial.inputs[0].values, trial.dtype());
            let axis = resolve(trial.sample.axis(), values.ndim());
            let wanted = map_lanes(values.view(), axis, values.shape()[axis], &|values: &[Value]| {
                let lane = Lane::of(dtype, values);
                values.iter().map(|x| model(&lane, x.real())).collect()
            });
            trial.expect(0, dtype, &wanted)
        })
    };
    let logsumexp = typed!(REAL_FLOATS, |call, x| match call.sample.keep_dims {
        true => special::logsumexp(x, KeepDims(&call.sample.axes)),
        false => special::logsumexp(x, &call.sample.axes),
    });
    vec![
        recorded!(erf(0), 3.0, none),
        recorded!(erfc(0), 6.0, none),
        recorded!(erfinv(0), 4.0, none),
        recorded!(ndtr(0), 6.0, none),
        recorded!(ndtri(0), 5.0, none),
        recorded!(gamma(0), 10.0, none),
        recorded!(gammaln(0), 6.0, move |x| if x < 0.0 { 1.0 + libm::lgamma(1.0 - x) } else { 0.0 }),
        recorded!(digamma(0), 6.0, move |x| if x < 0.0 { 1.0 + (1.0 - x).ln() } else { 0.0 }),
        recorded!(sinc(0), 3.0, none),
        recorded!(expit(0), 3.0, none),
        recorded!(logit(0), 3.0, none),
        recorded!(xlogy(0, 1), 3.0, none),
        recorded!(i0(0), 5.0, none),
        along("special_softmax", typed!(REAL_FLOATS, |call, x| special::softmax(x, call.sample.axis())), Lane::softmax),
        along(
            "special_log_softmax",
            typed!(REAL_FLOATS, |call, x| special::log_softmax(x, call.sample.axis())),
            Lane::log_softmax,
        ),
        OpSpec::new("special_logsumexp", logsumexp, plan_lanes, |trial| {
            judge_fold(trial, trial.dtype(), &|dtype, values| Lane::of(dtype, values).logsumexp())
        })
        .also(|plan| {
            plan.add(FullOne, [input(&[5, 7, 9])]).axes(&[2, 0]).keep_dims(true);
            plan.add(FullOne, [input(&[5, 7, 9])]).axes(&[1, 2]);
        }),
    ]
}

fn arrays(name: &str, dtype: DType) -> Vec<TestArray> {
    RECORDED[&format!("{name}/{dtype}")].iter().map(RecordedArray::parse).collect()
}

/// The recorded points, in as many rows as the sample asks for.
fn argument<T: TestElement>(call: &Invocation, name: &str, place: usize) -> Result<Array<T>> {
    let row = &arrays(name, T::DTYPE)[place];
    let rows = row.flat().repeat(call.sample.k);
    TestArray::new(T::DTYPE, &[call.sample.k, row.flat().len()], rows).upload(call.device)?.into_typed()
}

fn plan_recorded(plan: &mut SamplePlan) {
    plan.add(SpreadF32, []).k(1);
    // Enough for a GPU to give each thread several elements.
    plan.add(FullOne, []).k(700);
}

fn judge_recorded(trial: &Trial, name: &str, epsilons: f64, floor: Floor) -> Verdict {
    let (dtype, arrays) = (trial.dtype(), arrays(name, trial.dtype()));
    let row = ndkeel::ndarray::Zip::from(&arrays[0].values).and(&arrays[arrays.len() - 1].values);
    let row = row.map_collect(|x, &value| {
        let (x, size) = (x.real(), value.real().abs());
        // Users rely on these, with the signs of their zeros.
        let is_landmark =
            x == 0.0 || x.is_infinite() || name == "gamma" && (1.0..10.0).contains(&x) && x.fract() == 0.0;
        match (is_landmark && name != "xlogy") || !size.is_finite() {
            true => Exactly(value),
            false => {
                Near(value, epsilons * epsilon(dtype) * size.max(floor(x).min(f64::MAX)).max(smallest_normal(dtype)))
            }
        }
    });
    trial.expect(0, dtype, &row.broadcast(vec![trial.sample.k, row.len()]).expect("one row").to_owned())
}

fn plan_lanes(plan: &mut SamplePlan) {
    let wide = |shape: &[usize]| input(shape).fill(Fill::Between(60.0, 200.0));
    let (infinity, rows) = (f64::INFINITY, wide(&[7, 3]));
    let rows = rows.plant_run(0..4, -infinity).plant(6, infinity).plant_run(9..11, infinity).plant(12, f64::NAN);
    plan.add(SpreadF32, [rows]).axes(&[-1]);
    // Unrolled, held by a kernel as rows, and too long for that.
    for (shape, axis) in [([9, 4001], 0), ([67, 1000], 1), ([3, 50_001], 1)] {
        plan.add(FullOne, [wide(&shape).plant(5, -infinity)]).axes(&[axis]);
    }
    // Cut into pieces, of which some are all −∞.
    plan.add(FullOne, [wide(&[168, 50_001]).plant_run(900..60_000, -infinity).plant(199_999, infinity)]).axes(&[1]);
    plan.add(FullOne, [wide(&[300, 130]).layout(TestLayout::Transposed)]).axes(&[1]);
    plan.add(Full, [input(&[3, 0])]).axes(&[1]);
    plan.add(SpreadF32, [input(&[3])]).axes(&[1]).fails(ErrorKind::Axis);
}

/// SciPy's formulas, in `f64`.
struct Lane {
    dtype: DType,
    peak: f64,
    /// The peak, or 0 if that is not finite.
    shift: f64,
    sum: f64,
    /// The documented 4 ε, and the error of the sum.
    epsilons: f64,
}

impl Lane {
    fn of(dtype: DType, values: &[Value]) -> Self {
        let peak = values.iter().map(|x| x.real()).fold(f64::NEG_INFINITY, f64::max);
        let shift = if peak.is_finite() { peak } else { 0.0 };
        let mut powers: Vec<_> = values.iter().map(|x| (x.real() - shift).exp()).collect();
        while powers.len() > 1 {
            powers = powers.chunks(2).map(|pair| pair.iter().sum()).collect();
        }
        Self { dtype, peak, shift, sum: powers.iter().sum(), epsilons: 4.0 + pairwise_epsilons(values.len()) }
    }

    fn softmax(&self, x: f64) -> Wanted {
        let value = if self.peak.is_finite() { (x - self.peak).exp() / self.sum } else { f64::NAN };
        Wanted::within_epsilons(value.into(), self.epsilons + (self.peak - x).min(800.0) / 2.0, self.dtype)
    }

    fn log_softmax(&self, x: f64) -> Wanted {
        self.near(x - self.shift - self.sum.ln(), 1.0)
    }

    fn logsumexp(&self) -> Wanted {
        self.near(self.shift + self.sum.ln(), self.shift.abs().max(1.0))
    }

    fn near(&self, value: f64, floor: f64) -> Wanted {
        Near(value.into(), self.epsilons * epsilon(self.dtype) * value.abs().max(floor))
    }
}
