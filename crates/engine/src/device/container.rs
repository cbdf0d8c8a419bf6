//! Every kind of container of device code, and what they have in common.

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::device::compressed_file::{self, CompressedFile};
use crate::device::cuda::{self, Fatbin, trim};
use crate::device::hip::{self, Bundle};
use crate::device::image::{Image, Plain};
use crate::device::intel;
use crate::device::kernel::{self, Kernel};
use crate::device::offload_binary::{self, OffloadBinary};
use crate::device::packed_cubin::PackedCubin;
use crate::device::place::Place;
use crate::device::selection::{Kept, Selection};
use crate::device::sycl::SyclImage;
use kernpress_format::fatbin;
use kernpress_format::target::Target;
use std::cell::OnceCell;

/// A container whose headers have been read.
#[derive(Debug)]
pub enum Container<'a> {
    Bundle(Bundle<'a>),
    Fatbin(Fatbin<'a>),
    Sycl(SyclImage<'a>),
    OffloadBinary(OffloadBinary<'a>),
    Kernel(Kernel<'a>),
    PackedCubin(PackedCubin<'a>),
    CompressedFile(CompressedFile<'a>),
}

/// Evaluates `$body` with `$own` as whichever kind `$container` is.
macro_rules! with_any_kind {
    ($container:expr, $own:ident => $body:expr) => {
        match $container {
            Container::Bundle($own) => $body,
            Container::Fatbin($own) => $body,
            Container::Sycl($own) => $body,
            Container::OffloadBinary($own) => $body,
            Container::Kernel($own) => $body,
            Container::PackedCubin($own) => $body,
            Container::CompressedFile($own) => $body,
        }
    };
}

impl<'a> Container<'a> {
    /// Whether a file that begins with `head` is one that a `.zst` file is opened for.
    pub fn starts_file(head: &[u8]) -> bool {
        hip::starts_bundle(head)
            || head.starts_with(fatbin::MAGIC)
            || intel::starts_archive(head)
            || kernel::starts_kernel(head)
    }

    /// The one container of such a file. If more follows that, all of it is a kernel for no known GPU.
    fn of_file(bytes: &'a [u8], place: Place) -> Result<Self> {
        let first = if hip::starts_bundle(bytes) {
            Self::Bundle(Bundle::parse(bytes, place.clone())?)
        } else if bytes.starts_with(fatbin::MAGIC) {
            Self::Fatbin(Fatbin::parse(bytes, place.clone())?)
        } else if intel::starts_archive(bytes) {
            Self::Sycl(SyclImage::of_loose_archive(bytes, place.clone())?)
        } else {
            return Ok(Self::Kernel(Kernel::new(bytes, place)));
        };
        let is_all = bytes[first.stored().len()..].iter().all(|&byte| byte == 0);
        Ok(if is_all { first } else { Self::Kernel(Kernel::new(bytes, place)) })
    }

    pub fn of_compressed_file(stored: &'a [u8], place: Place) -> Result<Self> {
        let plain = compressed_file::decode(stored)?;
        let inner = Container::of_file(&plain, place.clone()).at("the decompressed file")?;
        let (inner_form, inner_images, plain_len) = (inner.form(), inner.images(), inner.plain_len());
        Ok(Self::CompressedFile(CompressedFile { place, stored, inner_form, inner_images, plain_len }))
    }

    pub fn place(&self) -> &Place {
        with_any_kind!(self, own => &own.place)
    }

    /// The bytes that it takes in the file.
    pub fn stored(&self) -> &'a [u8] {
        with_any_kind!(self, own => own.stored)
    }

    /// How it is stored, such as `zstd bundle v2`.
    pub fn form(&self) -> String {
        with_any_kind!(self, own => own.form())
    }

    pub fn images(&self) -> Vec<Image> {
        with_any_kind!(self, own => own.images())
    }

    pub fn targets(&self) -> Vec<Target> {
        self.images().into_iter().filter_map(|image| image.target).collect()
    }

    /// The targets whose images stay under a `selection`, unless it cannot be changed.
    pub fn kept(&self, selection: &Selection) -> Kept {
        match self {
            Self::OffloadBinary(binary) => offload_binary::kept(self.targets(), binary.is_loose(), selection),
            _ => selection.apply(self.targets()),
        }
    }

    /// Whether its images are compressed together, if they are compressed.
    pub fn has_one_frame(&self) -> bool {
        matches!(self, Self::Bundle(_)) || matches!(self, Self::Sycl(image) if image.is_archive())
    }

    /// Its size once decompressed, which is about the memory that handling it takes.
    pub fn plain_len(&self) -> usize {
        with_any_kind!(self, own => own.plain_len())
    }

    /// Decodes the images. Leave `check_hash` off only if the hash was just computed, or the content checked in another way.
    pub fn read(&self, check_hash: bool, work: &Work) -> Result<Plain<'a>> {
        match self {
            Self::Bundle(bundle) => bundle.read(check_hash, work),
            Self::Fatbin(fatbin) => fatbin.read(work),
            Self::Sycl(image) => image.read(work),
            Self::OffloadBinary(binary) => Ok(binary.read()),
            Self::Kernel(kernel) => kernel.read(),
            Self::PackedCubin(cubin) => Ok(Plain::of_whole([cubin.decode(work)?])),
            Self::CompressedFile(file) => {
                let bytes = compressed_file::decode(file.stored)?;
                let plain = Container::of_file(&bytes, file.place.clone())?.read(check_hash, work)?;
                Ok(Plain::of_whole((0..file.inner_images.len()).map(|at| Bytes::Small(plain.get(at).into()))))
            }
        }
    }

    /// For each image, the stored bytes that hold it. Others may share those.
    pub fn holders(&self) -> Vec<&'a [u8]> {
        match self {
            Self::Bundle(bundle) => bundle.holders(),
            Self::Fatbin(fatbin) => fatbin.all_images().map(|(entry, _)| entry.payload).collect(),
            Self::Sycl(image) => image.holders(),
            Self::OffloadBinary(binary) => binary.holders(),
            _ => vec![self.stored(); self.images().len()],
        }
    }

    /// One of its images without debug information, if it has any and that can be dropped.
    pub fn without_debug(&self, image: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Bundle(_) => hip::strip_debug(image),
            Self::Fatbin(_) => cuda::strip_image(image),
            Self::Kernel(kernel) => kernel.without_debug(image),
            Self::Sycl(_) | Self::OffloadBinary(_) | Self::PackedCubin(_) | Self::CompressedFile(_) => None,
        }
    }

    /// Whether it is CUDA code among a host's data that can lose images and keep its length.
    pub fn can_be_cleared(&self) -> bool {
        match self {
            _ if !self.place().is_embedded() => false,
            Self::Fatbin(fatbin) => !fatbin.has_concatenated,
            Self::Kernel(kernel) => kernel.is_cubin() && trim::can_clear(kernel.stored.len(), None),
            Self::PackedCubin(cubin) => trim::can_clear(cubin.plain_len(), Some(cubin.stored.len())),
            Self::Bundle(_) | Self::Sycl(_) | Self::OffloadBinary(_) | Self::CompressedFile(_) => false,
        }
    }

    /// What takes its place if it `can_be_cleared`, and only the images at some positions are `kept`, but not all.
    pub fn cleared(&self, kept: impl Fn(usize) -> bool) -> Option<Vec<u8>> {
        match self {
            Self::Fatbin(fatbin) => Some(fatbin.with_only(kept)),
            Self::Kernel(kernel) => trim::cleared_cubin(kernel.stored),
            Self::PackedCubin(cubin) => cubin.cleared(),
            Self::Bundle(_) | Self::Sycl(_) | Self::OffloadBinary(_) | Self::CompressedFile(_) => None,
        }
    }

    /// The position of its one image, if it is a bare kernel or only wraps one.
    pub fn loose_kernel(&self) -> Option<usize> {
        match self {
            Self::Kernel(_) => Some(0),
            Self::Bundle(bundle) => bundle.wrapped_target().map(|_| Bundle::WRAPPED),
            _ => None,
        }
    }
}

/// Decodes the images of a container one by one where it can, and else all at once.
pub struct Reader<'a> {
    container: &'a Container<'a>,
    all: OnceCell<Plain<'a>>,
    check_hash: bool,
    work: &'a Work,
}

impl<'a> Reader<'a> {
    pub fn new(container: &'a Container<'a>, check_hash: bool, work: &'a Work) -> Self {
        Self { container, all: OnceCell::new(), check_hash, work }
    }

    pub fn all(&self) -> Result<&Plain<'a>> {
        if let Some(all) = self.all.get() {
            return Ok(all);
        }
        let all = self.container.read(self.check_hash, self.work)?;
        Ok(self.all.get_or_init(|| all))
    }

    pub fn get(&self, position: usize) -> Result<Bytes<'_>> {
        if let Container::Fatbin(fatbin) = self.container
            && let Some(image) = fatbin.read_alone(position, self.work)?
        {
            return Ok(image);
        }
        Ok(Bytes::Borrowed(self.all()?.get(position)))
    }
}
