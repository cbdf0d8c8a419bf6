//! Lends a borrowed function to threads that may outlive it.

use std::sync::{Arc, PoisonError, RwLock};

type Function<'a, A, R> = dyn Fn(A) -> R + Sync + 'a;

/// A handle to a lent function. It may be kept for any time, but works only during the loan.
pub struct Loan<A: 'static, R: 'static>(Arc<RwLock<Option<&'static Function<'static, A, R>>>>);

impl<A, R> Clone for Loan<A, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A, R> Loan<A, R> {
    /// Calls the function. Panics if the loan has ended.
    pub fn call(&self, argument: A) -> R {
        let function = self.0.read().unwrap_or_else(PoisonError::into_inner);
        function.expect("a lent function is called only during the loan")(argument)
    }
}

/// Ends a loan when it is dropped, and for that waits for the calls that are under way.
struct Recall<A: 'static, R: 'static>(Loan<A, R>);

impl<A, R> Drop for Recall<A, R> {
    fn drop(&mut self) {
        let Loan(function) = &self.0;
        *function.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Lends `function` for as long as `borrower` runs.
pub fn lend<A: 'static, R: 'static>(function: &Function<A, R>, borrower: impl FnOnce(Loan<A, R>)) {
    // SAFETY: only the lifetimes change. The reference is used only under the read lock, and `recall`
    // removes it under the write lock before this function returns or unwinds.
    let function =
        unsafe { std::mem::transmute::<&Function<A, R>, &'static Function<'static, A, R>>(function) };
    let recall = Recall(Loan(Arc::new(RwLock::new(Some(function)))));
    borrower(recall.0.clone());
}

#[test]
#[should_panic(expected = "only during the loan")]
fn a_handle_that_outlives_its_loan_calls_nothing() {
    let mut kept = None;
    let offset = 1;
    lend(&|number: i32| number + offset, |loan| {
        assert_eq!(loan.call(1), 2);
        kept = Some(loan);
    });
    kept.unwrap().call(1);
}
