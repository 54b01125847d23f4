//! The dtypes that are only stored: every value and every tie in casts, sums that need `f32`, and bits as other types.

use ndkeel::DType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use ndkeel::{Array, Device, DynArray, ErrorKind, KeepDims, bf16, f16, linalg, s};

use super::Scenario;
use crate::data::{Fill, Seed, TestArray, Value};
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, Wanted, ensure, expect_elements, expect_error, expect_form};

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        Scenario::new(Quick, "storage_only/bytes_as_other_types", |it| bytes_as_other_types(&it.device)),
        Scenario::new(Full, "storage_only/long_integers_round_once", |it| long_integers_round_once(&it.device)),
    ];
    for (dtype, tier) in [(F16, Quick), (BF16, Full)] {
        let name = |what: &str| format!("storage_only/{what}/{dtype}");
        cases.push(Scenario::new(tier, name("sums"), move |it| sums_are_carried_in_f32(&it.device, dtype)));
        cases.push(Scenario::new(Full, name("rows"), move |it| fused_rows(&it.device, dtype)));
        cases.push(Scenario::new(Full, name("steps"), move |it| steps(&it.device, dtype)));
    }
    for narrow in [I8, I16, U16, F16, BF16] {
        for other in [Bool, I8, U8, I32, U32, I64, U64, BF16, F32, F64].into_iter().filter(|&other| other != narrow) {
            let tier = if other == F32 || (narrow, other) == (F16, F64) { Quick } else { Full };
            let name = format!("storage_only/cast/{narrow}/{other}");
            cases.push(Scenario::new(tier, name, move |it| casts(&it.device, narrow, other)).needs(&[other]));
        }
    }
    cases
}

fn expect(what: &str, got: &DynArray, dtype: DType, wanted: &[Value]) -> Verdict {
    let got = TestArray::download(&got.flatten()?)?;
    expect_form(&got, dtype, &[wanted.len()]).map_err(|failure| failure.within(what))?;
    expect_elements(&got, &|at| Wanted::Exactly(wanted[at]), &|_| String::new()).map_err(|it| it.within(what))
}

fn upload(device: &Device, dtype: DType, values: &[Value]) -> Verdict<DynArray> {
    Ok(TestArray::new(dtype, &[values.len()], values.to_vec()).upload(device)?)
}

/// The value of each pattern of 16 bits.
fn every_value(dtype: DType) -> Vec<Value> {
    let value = |bits: u16| match dtype {
        F16 => Value::Real(f16::from_bits(bits).into()),
        BF16 => Value::Real(bf16::from_bits(bits).into()),
        integer => Value::Int(bits.into()).cast(integer),
    };
    (0..=u16::MAX).map(value).collect()
}

/// Casts every value of `narrow` to `other`, and back the values at and on both sides of each tie.
fn casts(device: &Device, narrow: DType, other: DType) -> Verdict {
    let values = every_value(narrow);
    expect("from it", &upload(device, narrow, &values)?.cast(other).eval()?, other, &values)?;

    let nudge = if other == F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let beside = |tie: f64| match other.is_float() {
        true => [1.0 - nudge, 1.0, 1.0 + nudge].map(|factor| Value::Real(tie * factor)),
        false => [-1.0, 0.0, 1.0].map(|step| Value::Real(tie.clamp(-1e15, 1e15) + step)),
    };
    // The last tie lies half a step past the greatest finite value.
    let ties =
        values.windows(2).flat_map(|pair| [0.5, 1.5].map(|by| pair[0].real() * (1.0 - by) + pair[1].real() * by));
    let mut sources = Fill::Specials(0).generate(other, &[Fill::specials_len(other, 1)], Seed(0)).flat().to_vec();
    sources.extend(ties.flat_map(beside).map(|value| value.cast(other)));
    expect("to it", &upload(device, other, &sources)?.cast(narrow).eval()?, narrow, &sources)
}

/// Each lies just past a tie, by less than even `f64` can tell.
fn long_integers_round_once(device: &Device) -> Verdict {
    let (past_tie, above) = ((257_i64 << 54) + 1, 258.0 * 54f64.exp2());
    let rounded = Array::from_slice(device, &[past_tie, -past_tie], &[2])?.as_dyn().cast(BF16).eval()?;
    expect("an array", &rounded, BF16, &[above.into(), (-above).into()])?;
    expect("a scalar", &DynArray::full(device, &[], past_tie, BF16)?, BF16, &[above.into()])
}

/// In a half, adding the two large terms loses the small ones in any order, and `f16` overflows besides.
fn sums_are_carried_in_f32(device: &Device, dtype: DType) -> Verdict {
    let terms = [1.0, 49152.0, 1.0, 49152.0, 1.0, -49152.0, 1.0, -49152.0];
    let (a, ones) = (upload(device, dtype, &terms.map(Value::Real))?, DynArray::ones(device, &[8], dtype)?);
    // Long enough for the few indices to get a table of their own.
    let mut totals = DynArray::full(device, &[5000], -49152.0, dtype)?;
    totals.scatter_add(&DynArray::zeros(device, &[7], I16)?, 0, a.slice(s![..7])?)?;
    let results = [
        ("sum", a.sum(..)?, 4.0),
        ("mean", a.mean(..)?, 0.5),
        ("std", a.std(..)?, 49152.0 / 2f64.sqrt()),
        ("cumulative_sum", a.cumulative_sum(0)?.slice(s![-1])?, 4.0),
        ("matmul", a.broadcast_to(&[3, 8])?.matmul(&ones)?.slice(s![2])?, 4.0),
        ("vecdot", linalg::dynamic::vecdot(&a, &(&ones * 3).eval()?, 0)?, 12.0),
        ("scatter_add", totals.slice(s![0])?, 4.0),
    ];
    results.iter().try_for_each(|(what, got, wanted)| expect(what, got, dtype, &[Value::Real(*wanted)]))
}

/// Enough short rows for their folds to become steps of the kernel that reads them.
fn fused_rows(device: &Device, dtype: DType) -> Verdict {
    let host = Fill::Whole(0, 2000).generate(dtype, &[512, 128], Seed(1));
    let a = host.upload(device)?;
    let centred = (&a - a.mean(KeepDims(1))? + a.max(KeepDims(1))?).eval()?;
    let rounded = |x: f64| Value::Real(x).cast(dtype).real();
    let of_row = |row: &[Value]| {
        let row: Vec<_> = row.iter().map(|x| x.real()).collect();
        let (mean, max) = (rounded(row.iter().sum::<f64>() / 128.0), row.iter().copied().fold(0.0, f64::max));
        row.into_iter().map(move |x| Value::Real(rounded(x - mean) + max))
    };
    expect("the rows", &centred, dtype, &host.flat().chunks(128).flat_map(of_row).collect::<Vec<_>>())
}

/// Positions past those that a half can count, and the step from each float to the next.
fn steps(device: &Device, dtype: DType) -> Verdict {
    let multiples: Vec<_> = (0..8193).map(|at| Value::Real(f64::from(at) * 0.75)).collect();
    expect("arange", &DynArray::arange(device, 0.0, 6144.0, 0.75, dtype)?, dtype, &multiples[..8192])?;
    expect("linspace", &DynArray::linspace(device, 0.0, 6144.0, 8193, dtype)?, dtype, &multiples)?;
    let ascending: Vec<_> = every_value(dtype).into_iter().take_while(|value| !value.is_nan()).collect();
    let next = upload(device, dtype, &ascending[..ascending.len() - 1])?.nextafter(f64::INFINITY).eval()?;
    expect("nextafter", &next, dtype, &ascending[1..])
}

fn bytes_as_other_types(device: &Device) -> Verdict {
    let bytes = Array::<u8>::from_slice(device, &[0x00, 0x3c, 0x80, 0xbf, 0x01, 0x7c, 0x00, 0x00], &[2, 4])?;
    let (halves, singles) = (bytes.reinterpret::<f16>()?, bytes.reinterpret::<f32>()?);
    ensure!(halves.to_vec()?[..2] == [1.0, -1.875].map(f16::from_f32), "the halves are {halves}");
    // The third is a signalling NaN, which any conversion would change.
    let bits = (-halves.bitcast::<bf16>()).bitcast::<i16>().eval()?;
    ensure!(bits.shape() == [2, 2] && bits.to_vec()? == [-0x4400, 0x3f80, -0x3ff, i16::MIN], "the bits are {bits}");
    let back = singles.slice(s![..;-1])?.reinterpret::<i8>()?;
    ensure!(back.shape() == [2, 4] && back.to_vec()? == [1, 0x7c, 0, 0, 0, 0x3c, -128, -65], "the bytes are {back}");

    ensure!(bytes.slice(s![.., ..0])?.reinterpret::<u32>()?.shape() == [2, 0], "empty rows have changed their shape");
    expect_error(bytes.reinterpret::<u64>(), ErrorKind::Shape)?;
    expect_error(bytes.slice(s![0, 0])?.reinterpret::<u16>(), ErrorKind::Shape)?;
    expect_error(bytes.bitcast::<f16>().eval(), ErrorKind::DType)?;
    expect_error(bytes.as_dyn().bitcast(Bool).eval(), ErrorKind::DType)?;
    expect_error(bytes.as_dyn().reinterpret(Bool), ErrorKind::DType).map(drop)
}
