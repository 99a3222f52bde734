//! Tells a whole ONNX file from one that was cut short, without reading its weights.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// Protobuf's two wire types that a model's own fields use.
const VARINT: u64 = 0;
const LENGTH_DELIMITED: u64 = 2;
/// The field numbers of the two parts that every model has. They are written in this order.
const GRAPH: u64 = 7;
const OPERATOR_SETS: u64 = 8;

/// Whether the file exists and holds a graph and its operator sets, with no field cut off.
pub fn is_whole(path: &Path) -> bool {
    fs_err::File::open(path)
        .and_then(|file| holds_model(BufReader::new(file)))
        .unwrap_or(false)
}

fn holds_model(mut input: impl Read + Seek) -> io::Result<bool> {
    let size = input.seek(SeekFrom::End(0))?;
    input.rewind()?;
    let mut has_graph = false;
    let mut has_operator_sets = false;
    while input.stream_position()? < size {
        let tag = read_varint(&mut input)?;
        let value = read_varint(&mut input)?;
        let remaining = size - input.stream_position()?;
        match tag & 0b111 {
            VARINT => {}
            LENGTH_DELIMITED if value <= remaining => input.seek_relative(value as i64)?,
            _ => return Ok(false),
        }
        has_graph |= tag >> 3 == GRAPH;
        has_operator_sets |= tag >> 3 == OPERATOR_SETS;
    }
    Ok(has_graph && has_operator_sets)
}

/// Seven bits to a byte, lowest first. The top bit says that more follow.
fn read_varint(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        value |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok(value);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_that_is_cut_anywhere_is_not_whole() {
        let version = [0x08, 0x07];
        let graph = [&[0x3a, 0xc8, 0x01][..], &[0xff; 200]].concat();
        let operator_sets = [0x42, 0x02, 0x10, 0x0b];
        let model = [&version[..], &graph, &operator_sets].concat();
        for length in 0..=model.len() {
            let whole = holds_model(io::Cursor::new(&model[..length])).unwrap_or(false);
            assert_eq!(whole, length == model.len(), "cut at {length}");
        }
    }
}
