//! Code with the single bound `T: Float`, run on all four types.

use ndkeel::{Array, Complex32, Complex64, Float, RealFloat, Result, fft, linalg, random};

use crate::{assert_close, cpu, vector};

fn conjugate_gradients<T: Float>(a: &Array<T>, b: &Array<T>, tolerance: T::Real) -> Result<Array<T>> {
    let dot = |u: &Array<T>, v: &Array<T>| (u.conj() * v).sum(..)?.item();
    let mut x = Array::<T>::zeros(b.device(), b.shape())?;
    let (mut r, mut p) = (b.clone(), b.clone());
    let mut rho = dot(&r, &r)?;
    for _ in 0..10 * b.size() {
        if rho.abs().sqrt() <= tolerance {
            break;
        }
        let ap = a.matmul(&p)?;
        let alpha = rho / dot(&p, &ap)?;
        x.update(|x| x + alpha * &p)?;
        r.update(|r| r - &ap * alpha)?;
        let previous = std::mem::replace(&mut rho, dot(&r, &r)?);
        p.update(|p| &r + (rho / previous) * p)?;
    }
    Ok(x)
}

fn conjugate_gradients_converge<T: Float>() -> Result<()> {
    let (dev, n) = (cpu(), 40);
    let m = random::normal::<T>(&dev, &[n, n], 1)?;
    let gram = m.matmul(&m.conj().eval()?.matrix_transpose()?)?;
    let a = (gram + T::from_f64(200.0) * Array::<T>::eye(&dev, n)?).eval()?;
    let expected = random::normal::<T>(&dev, &[n], 2)?;
    assert_close(&conjugate_gradients(&a, &a.matmul(&expected)?, T::epsilon())?, &expected.to_vec()?);
    Ok(())
}

fn real_operands_mix_in<T: Float>() -> Result<()> {
    let dev = cpu();
    let x = vector(&dev, &[3.0, -4.0].map(T::from_f64));
    let norm: Array<T::Real> = linalg::vector_norm(&x, ..)?;
    let (length, inverse): (T::Real, Array<T::Real>) = (norm.item()?, norm.reciprocal().eval()?);
    for unit in [&x / length, inverse.item()? * &x, &x / &norm, &inverse * &x, x.sign() * (x.abs() / length)] {
        assert_close(&unit.eval()?, &[0.6, -0.8].map(T::from_f64));
    }
    Ok(())
}

fn results_have_the_linked_types<T: Float>() -> Result<()> {
    let a = Array::from_slice(&cpu(), &[2.0, 1.0, 1.0, 2.0].map(T::from_f64), &[2, 2])?;
    let (singular, eigen): (Array<T::Real>, Array<T::Real>) = (linalg::svd(&a)?.s, linalg::eigh(&a)?.values);
    assert_close(&singular, &[3.0, 1.0].map(T::Real::from_f64));
    assert_close(&eigen, &[1.0, 3.0].map(T::Real::from_f64));
    let spectrum: Array<T::Complex> = fft::fft(&a, -1)?;
    assert_close(&spectrum, &[3.0, 1.0, 3.0, -1.0].map(T::Complex::from_f64));
    let total: T = a.sum(..)?.item()?;
    assert_eq!(total.real().to_f64(), 6.0);
    Ok(())
}

macro_rules! on_every_float {
    ($($test:ident),*) => {
        mod on_every_float {$(
            #[test]
            fn $test() -> super::Result<()> {
                super::$test::<f32>()?;
                super::$test::<f64>()?;
                super::$test::<super::Complex32>()?;
                super::$test::<super::Complex64>()
            }
        )*}
    };
}
on_every_float!(conjugate_gradients_converge, real_operands_mix_in, results_have_the_linked_types);

fn standardised<T: ndkeel::Inexact<Magnitude = T> + ndkeel::Ordered>(x: &Array<T>) -> Result<Vec<T>> {
    ((x - x.mean(..)?) / x.var(..)?.sqrt()).copysign(T::one() - x).eval()?.to_vec()
}

#[test]
fn the_bound_inexact_takes_halves_too() -> Result<()> {
    use ndkeel::{bf16, f16};
    let (dev, values, expected) = (cpu(), [0.5, 4.5], [1.0, -1.0]);
    assert_eq!(standardised(&vector(&dev, &values))?, expected);
    assert_eq!(standardised(&vector(&dev, &values.map(f16::from_f32)))?, expected.map(f16::from_f32));
    assert_eq!(standardised(&vector(&dev, &values.map(bf16::from_f32)))?, expected.map(bf16::from_f32));
    Ok(())
}
