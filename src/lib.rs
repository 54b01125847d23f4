//! ndkeel
