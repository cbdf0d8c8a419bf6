//! Each kind of package. Where a format has tools of its own, they make the input and judge the result.

mod wheels;
