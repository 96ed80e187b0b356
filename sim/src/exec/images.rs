//! Texture fetches and surface accesses. Each comes down to ordinary loads or a store, and so gets
//! their checks.

use super::access::{Data, Request, Role};
use super::unset::Taint;
use super::{Flow, Machine};
use crate::alu::Type;
use crate::image::{Channel, Image, ImageMisuse, ImageObject, Sampler, Tap};
use crate::lanes::{Mask, Row, each, first, lanes, mask_where};
use crate::program::{Boundary, Fetch, Location, Rows, SurfaceAccess};
use crate::race::Kind;
use crate::{Cause, Use};

/// The taps of an axis that is not interpolated.
fn only(place: Option<u64>) -> [Tap; 2] {
    [(place, 1.0), (None, 0.0)]
}

fn request(addresses: [u64; 32], mask: Mask, bytes: u32, element: Type, kind: Kind) -> Request {
    Request { addresses, mask, bytes, element, kind, role: Role::Unrecorded }
}

impl Machine<'_, '_> {
    /// Has `access` serve each object's lanes in turn, with the mask narrowed to them.
    fn for_each_object(
        &mut self,
        location: &Location,
        mut access: impl FnMut(&mut Self, Option<ImageObject>) -> Flow,
    ) -> Flow {
        self.use_value(location.object, Use::Address);
        for &first in location.axes.iter().chain(&location.layer) {
            self.use_value(Rows { first, count: 1 }, Use::Address);
        }
        let (handles, whole) = (self.wide(location.object), self.mask);
        let mut remaining = whole;
        while remaining != 0 {
            let handle = handles[first(remaining)];
            self.mask = remaining & mask_where(|lane| handles[lane] == handle);
            remaining &= !self.mask;
            access(self, self.context.launch.images.get(&handle).copied())?;
        }
        self.mask = whole;
        Ok(())
    }

    /// A fetch that is at fault gives zeros.
    pub fn fetch(&mut self, fetch: &Fetch, data: &mut Data) -> Flow {
        self.for_each_object(&fetch.location, |machine, object| {
            let (values, taint) = match texture_for(fetch, object) {
                Ok((image, sampler)) => machine.sample(fetch, &image, &sampler, data)?,
                Err(misuse) => {
                    machine.report_stop(machine.mask, Cause::Image(misuse));
                    Default::default()
                }
            };
            for (&slot, row) in fetch.results.iter().zip(&values) {
                machine.set_tainted(slot, row, taint);
            }
            Ok(())
        })
    }

    fn taps(&self, fetch: &Fetch, image: &Image, sampler: &Sampler, lane: usize) -> [[Tap; 2]; 3] {
        let mut taps = [only(Some(0)); 3];
        for (axis, &slot) in fetch.location.axes.iter().enumerate() {
            let (bits, length) = (self.row(slot)[lane], image.extent[axis]);
            taps[axis] = if fetch.is_by_index {
                only(Some(bits.into()).filter(|&index| index < length))
            } else {
                sampler.taps(axis, f32::from_bits(bits), length)
            };
        }
        if let Some(layer) = fetch.location.layer {
            taps[2] = only(Some(u64::from(self.row(layer)[lane]).min(image.extent[2] - 1)));
        }
        taps
    }

    fn sample(
        &mut self,
        fetch: &Fetch,
        image: &Image,
        sampler: &Sampler,
        data: &mut Data,
    ) -> Flow<([Row; 4], Taint)> {
        let taps: [_; 32] = each(|lane| self.taps(fetch, image, sampler, lane));
        let (texel, mut values, mut taint) = (image.texel, [[0; 32]; 4], Taint::default());
        let corners = if sampler.interpolates { 1 << fetch.location.axes.len() } else { 1 };
        for corner in 0..corners {
            let of_lane = |lane: usize| [0, 1, 2].map(|axis| taps[lane][axis][corner >> axis & 1]);
            let shares: [f32; 32] = each(|lane| of_lane(lane).iter().map(|tap| tap.1).product());
            let addresses: [_; 32] = each(|lane| {
                let [x, y, z] = of_lane(lane).map(|tap| tap.0);
                Some(image.address_of([x? * u64::from(texel.bytes()), y?, z?]))
            });
            let sharing = self.mask & mask_where(|lane| shares[lane] > 0.0);
            let inside = sharing & mask_where(|lane| addresses[lane].is_some());
            let element = Type::Unsigned(8 * texel.channel_bytes);
            let places = addresses.map(Option::unwrap_or_default);
            self.load(&request(places, inside, texel.bytes(), element, Kind::READ), data)?;
            data.taints[..4].iter().for_each(|&word| taint.join(word));
            for lane in lanes(sharing) {
                let words = [0, 1, 2, 3].map(|word| data.words[word][lane]);
                let channels = addresses[lane]
                    .map_or(sampler.border, |_| texel.widen(words, sampler.scales_values));
                for (row, channel) in values.iter_mut().zip(channels) {
                    let sum = f32::from_bits(row[lane]) + shares[lane] * f32::from_bits(channel);
                    row[lane] = if shares[lane] == 1.0 { channel } else { sum.to_bits() };
                }
            }
        }
        Ok((values, taint))
    }

    pub fn access_surface(&mut self, access: &SurfaceAccess, data: &mut Data) -> Flow {
        self.for_each_object(&access.location, |machine, object| {
            let (mut addresses, mut mask) = ([0; 32], 0);
            for lane in lanes(machine.mask) {
                match machine.surface_address(access, object, lane) {
                    Ok(Some(address)) => (addresses[lane], mask) = (address, mask | 1 << lane),
                    Ok(None) => {}
                    Err(misuse) => machine.report_stop(1 << lane, Cause::Image(misuse)),
                }
            }
            let request = |kind| request(addresses, mask, access.bytes, access.element, kind);
            if access.is_store {
                machine.gather(&access.words, data);
                return machine.store(&request(Kind::WRITE), data);
            }
            machine.load(&request(Kind::READ), data)?;
            machine.scatter(&access.words, data);
            Ok(())
        })
    }

    /// `None` if the access is dropped.
    fn surface_address(
        &self,
        access: &SurfaceAccess,
        object: Option<ImageObject>,
        lane: usize,
    ) -> Result<Option<u64>, ImageMisuse> {
        let Some(ImageObject::Surface(image)) = object else { return Err(ImageMisuse::NoSurface) };
        let (Location { axes, layer, .. }, bytes) = (&access.location, access.bytes);
        let at = [axes.first(), axes.get(1), axes.get(2).or(layer.as_ref())]
            .map(|slot| slot.map_or(0, |&slot| self.row(slot)[lane].cast_signed()));
        if at[0] % bytes.cast_signed() != 0 {
            return Err(ImageMisuse::Misaligned { x: at[0], bytes });
        }
        let extent = [image.row_bytes(), image.extent[1], image.extent[2]];
        let last = [extent[0].saturating_sub(bytes.into()), extent[1] - 1, extent[2] - 1];
        let nearest = [0, 1, 2].map(|axis| (at[axis].max(0) as u64).min(last[axis]));
        match access.boundary {
            _ if nearest == at.map(|at| at as u64) => Ok(Some(image.address_of(nearest))),
            Boundary::Clamp => Ok(Some(image.address_of(nearest))),
            Boundary::Zero => Ok(None),
            Boundary::Trap => Err(ImageMisuse::Outside { at, extent }),
        }
    }
}

fn texture_for(
    fetch: &Fetch,
    object: Option<ImageObject>,
) -> Result<(Image, Sampler), ImageMisuse> {
    let Some(ImageObject::Texture(image, sampler)) = object else {
        return Err(ImageMisuse::NoTexture);
    };
    if sampler.is_flat && !fetch.is_by_index {
        return Err(ImageMisuse::SampledFlat);
    }
    // A whole word may be read as another type on purpose.
    let gives_floats = image.texel.channel == Channel::Float || sampler.scales_values;
    if gives_floats != fetch.wants_floats && image.texel.channel_bytes < 4 {
        return Err(ImageMisuse::WrongType { gives_floats });
    }
    Ok((image, sampler))
}
