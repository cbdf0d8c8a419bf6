//! What `inspect` and `diff` report.

mod diff;
mod kernels_and_html;
mod repeats;
mod savings;
mod sections;
mod size_breakdown;
