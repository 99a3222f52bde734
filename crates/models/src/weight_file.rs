//! CTranslate2's `model.bin`, for writing and for reading.
//!
//! ```text
//! file      = version:u32 spec:string revision:u32 count:u32 variable* count:u32 alias*
//! variable  = name:string rank:u8 size:u32* type:u8 length:u32 bytes
//! alias     = alias:string name:string
//! string    = length:u16 bytes NUL        (the length counts the NUL)
//! ```
//!
//! Numbers are little-endian.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use video_mcp_core::{Error, Result};

const BINARY_VERSION: u32 = 6;
const SPEC_REVISION: u32 = 3;
/// An int8 variable's scales are in the variable whose name has this added.
pub const SCALE_SUFFIX: &str = "_scale";

/// The type of a variable's values. The numbers are the file's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataType {
    Float32 = 0,
    Int8 = 1,
    Int16 = 2,
    Int32 = 3,
    Float16 = 4,
    BFloat16 = 5,
}

impl DataType {
    fn from_id(id: u8) -> Option<Self> {
        use DataType::*;
        let all = [Float32, Int8, Int16, Int32, Float16, BFloat16];
        all.into_iter().find(|&known| known as u8 == id)
    }
}

/// A tensor to be written. A scalar has an empty shape.
pub struct Variable {
    pub shape: Vec<usize>,
    pub data_type: DataType,
    pub bytes: Vec<u8>,
}

/// A second name for a variable.
pub struct Alias<'a> {
    pub alias: &'a str,
    pub variable: &'a str,
}

/// Writes a file one variable at a time.
pub struct WeightWriter(BufWriter<fs_err::File>);

impl WeightWriter {
    /// Begins a file that will hold exactly this many variables.
    pub fn create(path: &Path, spec: &str, variable_count: usize) -> Result<Self> {
        let file = fs_err::File::create(path)?;
        let mut writer = Self(BufWriter::with_capacity(1 << 20, file));
        writer.0.write_all(&BINARY_VERSION.to_le_bytes())?;
        writer.string(spec)?;
        writer.0.write_all(&SPEC_REVISION.to_le_bytes())?;
        writer.size(variable_count)?;
        Ok(writer)
    }

    /// Appends the next variable. Fails if it has 4 GiB or more.
    pub fn variable(&mut self, name: &str, variable: &Variable) -> Result<()> {
        self.string(name)?;
        self.0.write_all(&[variable.shape.len() as u8])?;
        for &size in &variable.shape {
            self.size(size)?;
        }
        self.0.write_all(&[variable.data_type as u8])?;
        self.size(variable.bytes.len())?;
        Ok(self.0.write_all(&variable.bytes)?)
    }

    /// Ends the file, after the last variable.
    pub fn finish(mut self, aliases: &[Alias]) -> Result<()> {
        self.size(aliases.len())?;
        for alias in aliases {
            self.string(alias.alias)?;
            self.string(alias.variable)?;
        }
        Ok(self.0.flush()?)
    }

    fn size(&mut self, size: usize) -> Result<()> {
        let size = u32::try_from(size).map_err(Error::internal)?;
        Ok(self.0.write_all(&size.to_le_bytes())?)
    }

    fn string(&mut self, text: &str) -> Result<()> {
        let length = u16::try_from(text.len() + 1).map_err(Error::internal)?;
        self.0.write_all(&length.to_le_bytes())?;
        self.0.write_all(text.as_bytes())?;
        Ok(self.0.write_all(&[0])?)
    }
}

/// Where a variable's values lie in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct VariableEntry {
    pub shape: Vec<usize>,
    pub data_type: DataType,
    pub bytes: Range<u64>,
}

/// The variables of a file, under their names and their aliases.
pub struct WeightIndex(HashMap<String, VariableEntry>);

impl WeightIndex {
    /// Walks the file without reading the values. The aliases come last, so this fails on a file
    /// that is cut short anywhere.
    pub fn read(path: &Path, spec: &str) -> Result<Self> {
        // A small buffer, since most of what follows each header is skipped.
        let input = BufReader::with_capacity(512, fs_err::File::open(path)?);
        IndexReader(input).index(spec).map_err(|cause| {
            let name = path.file_name().unwrap_or_default().display();
            match cause.kind() {
                io::ErrorKind::UnexpectedEof => Error::internal(format!("{name} is cut short")),
                _ => cause.into(),
            }
        })
    }

    /// The variable with this name or alias.
    pub fn get(&self, name: &str) -> Option<&VariableEntry> {
        self.0.get(name)
    }
}

struct IndexReader(BufReader<fs_err::File>);

impl IndexReader {
    fn index(&mut self, spec: &str) -> io::Result<WeightIndex> {
        let _version = self.size()?;
        if self.string()? != spec {
            let family = spec.trim_end_matches("Spec");
            return Err(io::Error::other(format!("it is not a {family} model")));
        }
        let _revision = self.size()?;
        let mut entries = HashMap::new();
        for _ in 0..self.size()? {
            entries.insert(self.string()?, self.entry()?);
        }
        for _ in 0..self.size()? {
            let alias = self.string()?;
            let name = self.string()?;
            for suffix in ["", SCALE_SUFFIX] {
                if let Some(entry) = entries.get(&format!("{name}{suffix}")).cloned() {
                    entries.insert(format!("{alias}{suffix}"), entry);
                }
            }
        }
        Ok(WeightIndex(entries))
    }

    fn entry(&mut self) -> io::Result<VariableEntry> {
        let [rank] = self.bytes()?;
        let shape = (0..rank).map(|_| self.size()).collect::<io::Result<_>>()?;
        let [type_id] = self.bytes()?;
        let data_type = DataType::from_id(type_id)
            .ok_or_else(|| io::Error::other("it holds weights of an unknown type"))?;
        let length = self.size()?;
        let start = self.0.stream_position()?;
        self.0.seek_relative(length as i64)?;
        Ok(VariableEntry {
            shape,
            data_type,
            bytes: start..start + length as u64,
        })
    }

    fn bytes<const COUNT: usize>(&mut self) -> io::Result<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn size(&mut self) -> io::Result<usize> {
        Ok(u32::from_le_bytes(self.bytes()?) as usize)
    }

    fn string(&mut self) -> io::Result<String> {
        let mut bytes = vec![0; u16::from_le_bytes(self.bytes()?).into()];
        self.0.read_exact(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.trim_end_matches('\0').to_owned())
    }
}
