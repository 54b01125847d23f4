//! `.npz` files: sound ones, ones that lie or are damaged, and what saving leaves behind.

use std::fs;

use ndkeel_core::npy::{Archive, ArchiveBuilder};
use ndkeel_core::{Array, Complex32, ErrorKind, Result};
use tempfile::tempdir;

use crate::{cpu, dictionary, file_of, npy_bytes};

const STORED: u16 = 0;
const DEFLATED: u16 = 8;

/// A member of a zip archive, whose fields need not be true.
#[derive(Clone)]
struct ZipMember {
    name: &'static str,
    flags: u16,
    method: u16,
    checksum: u32,
    /// The size unpacked, and the size as stored.
    sizes: [u64; 2],
    stored: Vec<u8>,
}

impl ZipMember {
    fn new(name: &'static str, method: u16, content: &[u8]) -> Self {
        let len = u16::try_from(content.len()).unwrap();
        // Deflate's simplest form: a last block of literal bytes.
        let block = [&[1][..], &len.to_le_bytes(), &(!len).to_le_bytes(), content].concat();
        let stored = if method == DEFLATED { block } else { content.to_vec() };
        let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
        let checksum = !content.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
        Self { name, flags: 0, method, checksum, sizes: [len.into(), stored.len() as u64], stored }
    }

    /// The fields that the local and the central header share, and then the name with the sizes in ZIP64's form.
    fn fields(&self) -> [Vec<u8>; 2] {
        let words = |words: &[u16]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let (start, lengths) =
            (words(&[45, self.flags, self.method, 0, 33]), [self.name.len().try_into().unwrap(), 20]);
        [
            [&start[..], &self.checksum.to_le_bytes(), &[0xff; 8], &words(&lengths)].concat(),
            [self.name.as_bytes(), &words(&[1, 16]), self.sizes.map(u64::to_le_bytes).as_flattened()].concat(),
        ]
    }
}

fn npz_bytes(members: &[ZipMember]) -> Vec<u8> {
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    let length = |bytes: &[u8]| u32::try_from(bytes.len()).unwrap().to_le_bytes();
    for member in members {
        let [fixed, variable] = member.fields();
        directory.extend([b"PK\x01\x02\x2d\x03", &fixed[..], &[0; 10], &length(&file), &variable].concat());
        file.extend([b"PK\x03\x04", &fixed[..], &variable, &member.stored].concat());
    }
    let count = u16::try_from(members.len()).unwrap().to_le_bytes();
    [&file[..], &directory, b"PK\x05\x06\0\0\0\0", &count, &count, &length(&directory), &length(&file), &[0; 2]]
        .concat()
}

fn bytes_member(method: u16, shape: &str) -> ZipMember {
    ZipMember::new("x.npy", method, &npy_bytes(1, &dictionary("|u1", shape), &[1, 2, 3, 4]))
}

fn load_x(bytes: &[u8]) -> Result<Vec<u8>> {
    Archive::open(file_of(bytes))?.load(&cpu(), "x")?.to_vec()
}

/// The message, once the error is known to name the file and the array, and to have come before any allocation.
#[track_caller]
fn refused(member: ZipMember, kind: ErrorKind) -> String {
    let (dev, file) = (cpu(), file_of(&npz_bytes(&[member])));
    let error = Archive::open(&file).unwrap().load::<u8>(&dev, "x").unwrap_err();
    assert_eq!((error.kind(), dev.memory().peak), (kind, 0), "{error}");
    assert_eq!(Archive::open(&file).unwrap().read_header("x").unwrap_err().kind(), kind);
    let start = format!("npy::Archive::load({}): array \"x\": ", file.path().display());
    assert!(error.to_string().starts_with(&start), "{error}");
    error.to_string()
}

#[test]
fn members_of_any_type_order_and_method_load_by_name() -> Result<()> {
    let columns = dictionary(">i2", "(2, 2)").replace("False", "True");
    let file = file_of(&npz_bytes(&[
        ZipMember::new("größe.npy", STORED, &npy_bytes(3, &dictionary("<f8", "()"), &2.5f64.to_le_bytes())),
        ZipMember::new("layer/", STORED, &[]),
        ZipMember::new("layer/w.npy", DEFLATED, &npy_bytes(1, &columns, &[0, 1, 0, 2, 0, 3, 0, 4])),
        ZipMember::new("objects.npy", STORED, &npy_bytes(1, &dictionary("|O", "(1,)"), b"pickle")),
        ZipMember::new("notes.txt", DEFLATED, b"no array at all"),
    ]));
    let (dev, archive) = (cpu(), Archive::open(&file)?);
    assert_eq!(archive.names().collect::<Vec<_>>(), ["größe", "layer/w", "objects", "notes.txt"]);
    assert_eq!(archive.load_as::<f32>(&dev, "layer/w")?.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
    let failures = ["layer/w", "objects", "notes.txt", "w"].map(|name| archive.load::<f64>(&dev, name).unwrap_err());
    use ErrorKind::{DType, Format, InvalidArgument};
    assert_eq!(failures.each_ref().map(|error| error.kind()), [DType, DType, Format, InvalidArgument]);
    assert!(failures[3].to_string().contains("\"layer/w\""), "{}", failures[3]);
    // None of that spoils the archive for the next call.
    for name in ["größe", "größe.npy"] {
        assert_eq!(archive.load::<f64>(&dev, name)?.item()?, 2.5);
    }
    Ok(())
}

#[test]
fn claims_that_the_file_cannot_meet_are_refused_before_any_allocation() {
    const CLAIM: u64 = (1 << 30) + 128;
    for method in [STORED, DEFLATED] {
        let member = bytes_member(method, "(1073741824,)");
        assert!(refused(member.clone(), ErrorKind::Format).contains("truncated"));
        for (sizes, cause) in [([CLAIM, member.sizes[1]], "cannot hold"), ([CLAIM, CLAIM], "are left")] {
            assert!(refused(ZipMember { sizes, ..member.clone() }, ErrorKind::Format).contains(cause));
        }
    }
}

#[test]
fn a_deflated_member_that_ends_early_or_runs_over_is_malformed() {
    let (short, long) = (bytes_member(DEFLATED, "(400,)"), bytes_member(DEFLATED, "(2,)"));
    let short = ZipMember { sizes: [short.sizes[0] + 396, short.sizes[1]], ..short };
    let long = ZipMember { sizes: [long.sizes[0] - 2, long.sizes[1]], ..long };
    for member in [short, long] {
        assert_eq!(load_x(&npz_bytes(&[member])).unwrap_err().kind(), ErrorKind::Format);
    }
}

#[test]
fn other_methods_and_encryption_are_unsupported() {
    const BZIP2: u16 = 12;
    refused(bytes_member(BZIP2, "(4,)"), ErrorKind::Unsupported);
    refused(ZipMember { flags: 1, ..bytes_member(STORED, "(4,)") }, ErrorKind::Unsupported);
}

#[test]
fn a_wrong_checksum_is_an_error_even_where_the_array_ends_before_the_member() {
    for (method, shape) in [(STORED, "(4,)"), (DEFLATED, "(4,)"), (STORED, "(1,)"), (DEFLATED, "(0,)")] {
        let member = bytes_member(method, shape);
        let error = load_x(&npz_bytes(&[ZipMember { checksum: member.checksum ^ 1, ..member }])).unwrap_err();
        assert!(error.kind() == ErrorKind::Format && error.to_string().contains("checksum"), "{error:?}");
    }
}

#[test]
fn no_cut_and_no_change_of_one_byte_gives_other_values() {
    for whole in [STORED, DEFLATED].map(|method| npz_bytes(&[bytes_member(method, "(4,)")])) {
        assert_eq!(load_x(&whole).unwrap(), [1, 2, 3, 4]);
        for position in 0..whole.len() {
            assert_eq!(load_x(&whole[..position]).unwrap_err().kind(), ErrorKind::Format);
            for flipped in [0x01, 0x80, 0xff] {
                let mut damaged = whole.clone();
                damaged[position] ^= flipped;
                use ErrorKind::{DType, Format, InvalidArgument, Unsupported};
                match load_x(&damaged) {
                    Ok(values) => assert_eq!(values, [1, 2, 3, 4]),
                    Err(error) => {
                        assert!(matches!(error.kind(), Format | DType | InvalidArgument | Unsupported), "{error:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn other_files_are_told_apart() {
    let error = load_x(&npy_bytes(1, &dictionary("|u1", "()"), &[0])).unwrap_err();
    assert!(error.kind() == ErrorKind::Format && error.to_string().contains("`npy::load`"), "{error}");
    let folder = tempdir().unwrap();
    assert_eq!(Archive::open(folder.path().join("absent.npz")).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn what_is_saved_comes_back() -> Result<()> {
    let (dev, folder) = (cpu(), tempdir()?);
    let path = folder.path().join("all.npz");
    let view = Array::arange(&dev, 0i64, 6, 1)?.reshape(&[2, 3])?.matrix_transpose()?;
    // Zeros come closest to the most that deflate can do.
    let zeros = Array::<u8>::zeros(&dev, &[8 << 20])?;
    let (scalar, empty) = (Array::full(&dev, &[], Complex32::I)?, Array::<bool>::zeros(&dev, &[3, 0])?);
    let all = ArchiveBuilder::new().array("a", &view).array("a.npy", &zeros).array("é/ i", &scalar).array("", &empty);
    for compressed in [false, true] {
        all.clone().compressed(compressed).save(&path)?;
        assert_eq!(fs::metadata(&path)?.len() < 10_000, compressed);
        let archive = Archive::open(&path)?;
        assert!(archive.names().eq(["a", "a.npy", "é/ i", ""]));
        assert_eq!(archive.load::<i64>(&dev, "a")?.to_ndarray()?, view.to_ndarray()?);
        assert!(archive.load::<u8>(&dev, "a.npy")?.to_vec()? == zeros.to_vec()?);
        assert_eq!(archive.load::<Complex32>(&dev, "é/ i")?.to_ndarray()?, scalar.to_ndarray()?);
        assert_eq!(archive.load::<bool>(&dev, "")?.shape(), [3, 0]);
    }
    ArchiveBuilder::new().save(&path)?;
    assert_eq!(Archive::open(&path)?.names().len(), 0);
    Ok(())
}

#[test]
fn a_save_that_fails_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let (dev, folder) = (cpu(), tempdir()?);
    let path = folder.path().join("kept.npz");
    fs::write(&path, "old")?;
    let ones = Array::<f32>::ones(&dev, &[100, 100])?;
    dev.set_memory_budget(50_000)?;
    let first = ArchiveBuilder::new().array("x", &ones);
    let failures = [
        // The first array is out by the time that the dense copy of the second finds no room.
        (first.clone().array("y", &ones.matrix_transpose()?), ErrorKind::OutOfMemory),
        (first.clone().array("x", &ones), ErrorKind::InvalidArgument),
        (first.clone().array("y\0", &ones), ErrorKind::InvalidArgument),
        (first.array("y".repeat(65_532), &ones), ErrorKind::InvalidArgument),
    ];
    for (builder, kind) in failures {
        assert_eq!(builder.save(&path).unwrap_err().kind(), kind);
        assert_eq!((fs::read(&path)?, fs::read_dir(&folder)?.count()), (b"old".to_vec(), 1));
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_takes_an_archive_until_its_reader_goes() -> Result<()> {
    use std::io::Read;
    use std::os::fd::AsRawFd;

    let values = Array::arange(&cpu(), 0u32, 1 << 18, 1)?;
    for (compressed, wanted) in [(false, u64::MAX), (true, u64::MAX), (false, 10), (true, 10)] {
        let (reader, writer) = std::io::pipe()?;
        let reading = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            reader.take(wanted).read_to_end(&mut bytes).map(|_| bytes)
        });
        let builder = ArchiveBuilder::new().array("x", &values).compressed(compressed);
        let outcome = builder.save(format!("/proc/self/fd/{}", writer.as_raw_fd()));
        drop(writer);
        let file = file_of(&reading.join().unwrap()?);
        match wanted {
            u64::MAX => {
                assert!(outcome.and(Archive::open(file))?.load::<u32>(&cpu(), "x")?.to_vec()? == values.to_vec()?)
            }
            _ => assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Io),
        }
    }
    Ok(())
}

/// A load shares its copy with the pool, whose workers are all in loads of their own.
#[test]
fn all_workers_and_another_thread_load_at_once() -> Result<()> {
    use rayon::prelude::*;

    let (dev, file) = (cpu(), tempfile::NamedTempFile::new()?);
    ArchiveBuilder::new().array("x", &Array::<f32>::ones(&dev, &[1 << 20])?).save(&file)?;
    let archive = Archive::open(&file)?;
    let load = |_| assert_eq!(archive.load::<f32>(&dev, "x").unwrap().sum(..).unwrap().item().unwrap(), 1_048_576.0);
    std::thread::scope(|scope| {
        scope.spawn(|| (0..8).for_each(load));
        (0..8 * rayon::current_num_threads()).into_par_iter().for_each(load);
    });
    Ok(())
}
