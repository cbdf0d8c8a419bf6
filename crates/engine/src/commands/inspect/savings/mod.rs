//! `inspect --savings`: what each of `shrink`'s flags would make of an input, and which of them meet a budget.

mod adviser;
mod choice;
mod cost;
mod fit;
mod forecast;
mod model;
mod offers;
mod saving;
mod stream;
mod table;

pub use model::Model;
pub use saving::Saving;
pub use stream::Streams;
pub use table::advise;
