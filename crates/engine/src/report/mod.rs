//! What a shrink tells the user. Reasons and notes stay values until `build` puts them into words.

pub mod build;
pub mod findings;
pub mod loose_savings;
pub mod notes;
pub mod reason;
pub mod shrink_report;
pub mod trimmed;
