//! General eigenproblems, of any size, by cuSOLVER.

use ndkeel_core::Result;
use ndkeel_core::backend::Status;
use ndkeel_core::backend::job::Eig;

use super::staging::{Form, Output};
use crate::operand::Matrices;
use crate::{CudaBackend, limits};

impl CudaBackend {
    pub(crate) fn run_eig(&self, job: &Eig) -> Result<()> {
        let [count, n, _] = job.a.dims();
        limits::at_most(n, limits::EIG_SIZE, "rows")?;
        let (values, _held) = Matrices::scratch(job.memory, job.values.dtype(), [count, n, 1])?;
        let room =
            job.vectors.as_ref().map(|out| Matrices::scratch(job.memory, out.dtype(), out.dims())).transpose()?;
        let vectors = room.as_ref().map(|(vectors, _held)| vectors);
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        self.solver(job.memory)?.eig(job.memory, &staged.work, &values, vectors, &staged.codes)?;
        staged.judge(Status::NoConvergence)?;
        staged.publish(&values, Output::SCALED, &job.values)?;
        vectors.iter().zip(&job.vectors).try_for_each(|(vectors, out)| staged.publish(vectors, Output::ALL, out))
    }
}
