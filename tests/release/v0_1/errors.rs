use cusafe::{Buffer, Device, Error, Matrix, Refused, Result};
use std::io::ErrorKind;
use std::path::Path;

/// Reads every field of every variant.
fn describe(error: &Error) -> String {
    let text = |text: &String| text.clone();
    let number = |number: &usize| number.to_string();
    let bytes = |bytes: &u64| bytes.to_string();
    let cuda = |cause: &cusafe::cuda_sys::Error| cause.to_string();
    match error {
        Error::Singular { index, .. } => number(index),
        Error::NotFinite { index, .. } => number(index),
        Error::NotPositiveDefinite { index, .. } => number(index),
        Error::Shape { message, .. } => text(message),
        Error::InvalidArgument { name, message, .. } => name.to_uppercase() + &text(message),
        Error::DeviceMismatch { expected, found, .. } => text(expected) + &text(found),
        Error::OutOfMemory { requested, in_use, limit, .. } => bytes(requested) + &bytes(in_use) + limit,
        Error::Unavailable { what, reason, .. } => text(what) + &text(reason),
        Error::Unsupported { message, .. } => text(message),
        Error::Setting { name, value, accepted, .. } => text(name) + &text(value) + &text(accepted),
        Error::Compile { name, log, .. } => text(name) + &text(log),
        Error::Io { path, cause, .. } => {
            format!("{} {}", Path::display(path), cause.kind() == ErrorKind::NotFound)
        }
        Error::Cuda { cause, .. } => cuda(cause),
        Error::ContextLost { cause, .. } => cuda(cause),
        Error::Forked { .. } => "forked".to_owned(),
        _ => error.to_string(),
    }
}

#[test]
fn errors_have_fields_and_messages() {
    let unavailable = Error::unavailable("a card", 7);
    assert_eq!(describe(&unavailable), "a card7");
    assert_eq!(unavailable.to_string(), "a card is not available: 7");
    assert_eq!(describe(&cusafe::cuda::Source::file("/absent.cu").unwrap_err()), "/absent.cu true");
}

#[test]
fn a_refusal_hands_the_value_back() -> Result<()> {
    let refuse = |buffer: Buffer<f32>| Matrix::from_buffer(buffer, (2, 2)).unwrap_err();
    let refused = refuse(Buffer::zeros(&Device::best()?, 3)?);
    assert!(refused.to_string().contains("needs 4 elements"));
    let Refused { error, value, .. } = refused;
    assert_eq!(describe(&error), "the shape 2×2 needs 4 elements, but there are 3");
    assert!(matches!(Error::from(refuse(value)), Error::Shape { .. }));
    Ok(())
}
