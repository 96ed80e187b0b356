//! Texture and surface objects.

use warpbook_gpu::sim::{Channel, Edge, Image, ImageObject, Sampler, Texel};

use super::Runtime;
use super::arrays::{FORMAT_BYTES, texel_of};
use super::errors::{Code, Outcome, misuse, unsupported};
use super::host::{ints, words};

/// `cudaResourceType`
const ARRAY: u32 = 0;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;
/// An H100's `textureAlignment` and `texturePitchAlignment`.
const ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

/// From the first fields of a `cudaTextureDesc`.
fn sampler_of(description: &[u8], texel: Texel, is_flat: bool) -> Outcome<Sampler> {
    let [x, y, z, filter, read_mode, srgb, border @ .., normalised]: [u32; 11] = ints(description);
    if [x, y, z].iter().any(|&mode| mode > 3) || filter > 1 || read_mode > 1 {
        let advice = "Was the cudaTextureDesc cleared before it was filled in?";
        return misuse(Code::InvalidValue, "was given a mode that doesn't exist", advice);
    }
    if srgb != 0 {
        return Err(unsupported("sRGB textures"));
    }
    let is_float = texel.channel == Channel::Float;
    let (interpolates, scales_coordinates) = (filter == 1 && !is_flat, normalised != 0);
    let scales_values = read_mode == 1;
    if scales_values && (is_float || texel.channel_bytes == 4) {
        return misuse(
            Code::InvalidNormSetting,
            "was asked to normalise texels that are not 8- or 16-bit integers",
            "Use cudaReadModeElementType.",
        );
    }
    if interpolates && !is_float && !scales_values {
        return misuse(
            Code::InvalidFilterSetting,
            "was asked to interpolate a texture that gives integers",
            "Use cudaFilterModePoint, or read 8- or 16-bit texels with cudaReadModeNormalizedFloat.",
        );
    }
    let edges = [x, y, z].map(|mode| match mode {
        0 if scales_coordinates => Edge::Wrap,
        2 if scales_coordinates => Edge::Mirror,
        3 => Edge::Border,
        _ => Edge::Clamp,
    });
    let border = if is_flat || ![x, y, z].contains(&3) { [0; 4] } else { border };
    Ok(Sampler { edges, border, interpolates, scales_coordinates, scales_values, is_flat })
}

impl Runtime {
    pub(super) fn create_texture(&mut self, [out, resource, sampling, view]: [u64; 4]) -> Outcome {
        if view != 0 {
            return Err(unsupported("a texture's resource view"));
        }
        let (kind, image) = self.resource(resource)?;
        let sampler = sampler_of(&self.read(sampling, 44)?, image.texel, kind == LINEAR)?;
        self.add_object(out, ImageObject::Texture(image, sampler))
    }

    pub(super) fn create_surface(&mut self, out: u64, resource: u64) -> Outcome {
        let (ARRAY, image) = self.resource(resource)? else {
            let advice = "A surface takes cudaResourceTypeArray.";
            return misuse(Code::InvalidValue, "was given memory that is no CUDA array", advice);
        };
        self.add_object(out, ImageObject::Surface(image))
    }

    fn add_object(&mut self, out: u64, object: ImageObject) -> Outcome {
        // Small, as a card's are: some programs keep them in an int.
        let handle = self.new_handle() >> 32;
        self.images.insert(handle, object);
        self.put(out, handle)
    }

    pub(super) fn destroy_object(&mut self, handle: u64) -> Outcome {
        // A launch that is repeated after this must be run again.
        self.memory.epoch += 1;
        if self.images.remove(&handle).is_none() && handle != 0 {
            let what = "was given an object that doesn't exist";
            return misuse(Code::InvalidValue, what, "Destroy each object once.");
        }
        Ok(())
    }

    /// The type and the image of the `cudaResourceDesc` at this address.
    fn resource(&mut self, description: u64) -> Outcome<(u32, Image)> {
        let description = self.read(description, 64)?;
        let [kind, pointer, .., width, height, pitch]: [u64; 8] = words(&description);
        let texel = || texel_of(&description[16..][..FORMAT_BYTES]);
        let address = self.registered.on_device(pointer);
        let image = match kind as u32 {
            ARRAY => return Ok((ARRAY, self.array_image(pointer)?)),
            LINEAR => {
                let texel = texel()?;
                Image { address, texel, extent: [width / u64::from(texel.bytes()), 1, 1], pitch: 0 }
            }
            PITCHED => Image { address, texel: texel()?, extent: [width, height, 1], pitch },
            kind => {
                let what = format!("was given {kind} as its resType");
                return misuse(Code::InvalidValue, what, "Was the cudaResourceDesc filled in?");
            }
        };
        self.check_plain_memory(&image, kind as u32 == PITCHED)?;
        Ok((kind as u32, image))
    }

    fn check_plain_memory(&self, image: &Image, has_pitch: bool) -> Outcome {
        let Image { address, texel, extent: [width, height, _], pitch } = *image;
        let row_bytes = width.saturating_mul(texel.bytes().into());
        let bytes = pitch.saturating_mul(height.saturating_sub(1)).saturating_add(row_bytes);
        let (what, advice) = match self.memory.find(address) {
            None => (
                "was given a pointer that leads to no memory of the device's".into(),
                "It takes one from cudaMalloc or cudaMallocPitch that has not been freed.",
            ),
            _ if width == 0 || height == 0 => {
                ("was given an empty texture".into(), "Set its size in the cudaResourceDesc.")
            }
            _ if address % ALIGNMENT != 0 => (
                format!("was given a pointer that is no multiple of {ALIGNMENT} bytes"),
                "Make the texture from the allocation's start, and add the offset when you fetch.",
            ),
            _ if has_pitch && (pitch % PITCH_ALIGNMENT != 0 || pitch < row_bytes) => (
                format!("was given rows of {row_bytes} bytes, and a pitch of {pitch}"),
                "The pitch must hold a row and be a multiple of 32 bytes, as cudaMallocPitch's is. The width counts elements.",
            ),
            Some((allocation, _)) if self.memory.bytes(address, bytes as usize).is_none() => (
                format!(
                    "was given {bytes} bytes, which runs past the end of {}",
                    allocation.label()
                ),
                "Compare the texture's size with the allocation's.",
            ),
            Some(_) => return Ok(()),
        };
        misuse(Code::InvalidValue, what, advice)
    }
}
