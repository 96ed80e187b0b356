//! Global and constant memory, as the blocks that have finished left it.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::touched::Touched;
use super::{PAGE_BYTES, Pages, working_copy};
use crate::address::{self, FIRST_VARIABLE, HEAP_REGION, Slots, Target};
use crate::heap::{self, Heap, Table};
use crate::lanes::{Mask, Row};
use crate::{
    Access, Argument, ElementSet, Error, Footprint, Footprints, Launch, Options, Program, Region,
};

const GRID_WORKSPACE_BYTES: usize = 64;

pub struct Global<'a> {
    pub regions: Vec<GlobalRegion<'a>>,
    /// The regions that are in slots, by address.
    placed: FxHashMap<u64, usize>,
    first_buffer: usize,
    /// Only a cluster that runs alone changes it.
    heap: RwLock<Arc<Table>>,
}

pub struct GlobalRegion<'a> {
    pub name: &'a str,
    pub kind: Region,
    pub bytes: Cow<'a, [u8]>,
    /// More than its bytes only for the heap, which grows as it is written.
    capacity: usize,
    /// Each word past its bytes.
    filler: u32,
    pub element_bytes: Option<usize>,
    pub poison: Option<u64>,
    written: Option<&'a ElementSet>,
    /// Blocks work on their own copies of its pages, and are checked for races there. Any other
    /// region is only read.
    pub is_tracked: bool,
    pub is_written: bool,
    /// For each page, the last wave of blocks that wrote to it.
    waves: Vec<u32>,
    pub keeps_footprint: bool,
    /// As a [`Footprint`]. A program passes every allocation, so each is made only once it is needed.
    touched: [OnceLock<Touched>; 3],
}

impl<'a> Global<'a> {
    pub fn new(
        program: &'a Program,
        launch: &'a Launch<'a>,
        tracked: &[usize],
        options: &Options,
    ) -> Result<Self, Error> {
        let region = |name, kind, bytes: Cow<'a, [u8]>| GlobalRegion {
            name,
            kind,
            capacity: bytes.len(),
            filler: 0,
            bytes,
            element_bytes: None,
            poison: None,
            written: None,
            is_tracked: false,
            is_written: false,
            waves: Vec::new(),
            keeps_footprint: options.count || options.footprints != Footprints::None,
            touched: Default::default(),
        };
        let mut regions = vec![
            region("the parameters", Region::Constant, parameters(program, launch)?.into()),
            region("the grid's barrier", Region::Global, vec![0; GRID_WORKSPACE_BYTES].into()),
            GlobalRegion {
                capacity: launch.heap.capacity() as usize,
                filler: heap::POISON,
                poison: Some(u64::from(heap::POISON) * 0x1_0000_0001),
                is_tracked: program.changes_heap,
                keeps_footprint: options.count,
                ..region("", Region::Global, launch.heap.bytes[..].into())
            },
        ];
        let mut placed = FxHashMap::default();
        for variable in &program.variables {
            placed.extend(
                address::of_class(&variable.symbol).map(|address| (address, regions.len())),
            );
            let given = launch.variables.get(&variable.symbol).unwrap_or(&variable.initial);
            let mut bytes = vec![0; variable.bytes];
            bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = *given);
            regions.push(region(
                &variable.name,
                if variable.is_constant { Region::Constant } else { Region::Global },
                bytes.into(),
            ));
        }
        let first_buffer = regions.len();
        for buffer in &launch.buffers {
            if buffer.bytes.len() as u64 > Slots::VAST.most_bytes() {
                return Err(Error::Refused(format!(
                    "{} is too large for the simulator, which takes arrays of up to {} GiB",
                    buffer.name,
                    Slots::VAST.most_bytes() >> 30
                )));
            }
            placed.extend(buffer.address.map(|address| (address, regions.len())));
            let kind = if buffer.is_constant { Region::Constant } else { Region::Global };
            let plain = region(&buffer.name, kind, buffer.bytes.into());
            regions.push(GlobalRegion {
                element_bytes: buffer.element_bytes,
                poison: buffer.poison,
                written: buffer.written,
                is_tracked: buffer.is_output,
                ..plain
            });
        }
        for (index, region) in regions.iter_mut().enumerate() {
            region.is_tracked |= tracked.contains(&index);
            if region.is_tracked {
                region.waves = vec![0; region.capacity.div_ceil(PAGE_BYTES as usize)];
            }
        }
        Ok(Self { regions, placed, first_buffer, heap: Arc::clone(&launch.heap.table).into() })
    }

    pub fn heap(&self) -> impl Deref<Target = Arc<Table>> {
        self.heap.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change_heap<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        change(Arc::make_mut(&mut self.heap.write().unwrap_or_else(PoisonError::into_inner)))
    }

    /// What the run has made of the launch's heap, if it has changed that.
    pub fn take_heap(&mut self, before: &Heap) -> Option<Heap> {
        (self.regions[HEAP_REGION].is_written || self.heap().changes != before.table.changes).then(
            || {
                let mut table = self.change_heap(std::mem::take);
                table.freed_at = FxHashMap::default();
                let bytes = std::mem::take(&mut self.regions[HEAP_REGION].bytes).into_owned();
                Heap { limit: before.limit, bytes, table: table.into() }
            },
        )
    }

    pub fn buffer_of(&self, region: usize) -> Option<usize> {
        region.checked_sub(self.first_buffer)
    }

    /// As [`address::resolve`], but it knows the slots too.
    #[inline(always)]
    pub fn resolve(&self, address: u64) -> (Target, u32) {
        let resolved = address::resolve(address);
        let in_slot = || {
            let (start, offset_bits) = Slots::find(address)?;
            Some((Target::Global(*self.placed.get(&start)?), offset_bits))
        };
        if resolved.0 == Target::Nowhere { in_slot().unwrap_or(resolved) } else { resolved }
    }

    /// Whether a block that ran alongside others saw what it would have seen after them.
    pub fn is_unaffected(&self, pages: &Pages, wave: u32) -> bool {
        pages.iter().all(|page| {
            let is_stale = page.was_read
                && self.regions[page.region].waves[page.start / PAGE_BYTES as usize] == wave;
            !is_stale
                && (page.reduced == 0
                    || !(page.was_read || page.storage.written.iter().any(|&bytes| bytes != 0)))
        })
    }

    pub fn commit(&mut self, pages: &Pages, wave: u32) {
        for page in pages.iter().filter(|page| {
            page.reduced != 0
                || page.is_replaced
                || page.storage.written.iter().any(|&bytes| bytes != 0)
        }) {
            let region = &mut self.regions[page.region];
            (region.is_written, region.waves[page.start / PAGE_BYTES as usize]) = (true, wave);
            if page.start >= region.bytes.len() {
                let more = page.start + PAGE_BYTES as usize - region.bytes.len();
                region.bytes.to_mut().extend(region.filler.to_le_bytes().repeat(more / 4));
            }
            let places = region.own_bytes()[page.start..].chunks_mut(4);
            for ((place, word), &written) in
                places.zip(&page.storage.words).zip(&page.storage.written)
            {
                match if page.is_replaced { 0xF } else { written } {
                    0 => {}
                    0xF => place.copy_from_slice(&word.to_le_bytes()),
                    _ => (0..4)
                        .filter(|byte| written >> byte & 1 == 1)
                        .for_each(|byte| place[byte] = word.to_le_bytes()[byte]),
                }
            }
        }
        for update in &pages.deferred {
            let place = &mut self.regions[update.region].own_bytes()[update.offset..]
                [..update.combine.ty.bytes()];
            let mut old = [0; 8];
            old[..place.len()].copy_from_slice(place);
            let new = update.combine.apply(u64::from_le_bytes(old), [update.operand; 2], true);
            place.copy_from_slice(&new.to_le_bytes()[..place.len()]);
        }
    }

    /// The bytes read, and those written.
    pub fn distinct_bytes(&self) -> [u64; 2] {
        [0, 1].map(|side| {
            self.regions
                .iter()
                .filter(|region| region.kind == Region::Global)
                .filter_map(|region| region.touched[side].get().map(Touched::count))
                .sum()
        })
    }
}

impl GlobalRegion<'_> {
    fn own_bytes(&mut self) -> &mut [u8] {
        if let Cow::Borrowed(bytes) = self.bytes {
            self.bytes = working_copy(bytes).into();
        }
        self.bytes.to_mut()
    }

    pub fn tracked_words(&self) -> usize {
        if self.is_tracked { self.capacity.div_ceil(4) } else { 0 }
    }

    /// The word that holds this byte.
    #[inline(always)]
    pub fn word(&self, offset: usize) -> u32 {
        let rest = self.bytes.get(offset & !3..).unwrap_or_default();
        rest.first_chunk().map_or_else(
            || rest.iter().rev().fold(self.filler, |word, &byte| word << 8 | u32::from(byte)),
            |word| u32::from_le_bytes(*word),
        )
    }

    /// `word` holds the byte at `offset`. Single bytes match by chance too often to go by.
    #[inline(always)]
    pub fn is_unset(&self, word: u32, offset: usize, bytes: u32) -> bool {
        self.poison.is_some_and(|poison| {
            let difference = word ^ (poison >> (8 * (offset & 4))) as u32;
            if bytes == 2 && self.element_bytes == Some(2) {
                (difference >> (8 * (offset & 2))) as u16 == 0
            } else {
                difference == 0
            }
        }) && !self
            .written
            .is_some_and(|written| written.contains(offset / self.element_bytes.unwrap_or(1)))
    }

    pub fn touch(&self, base: usize, offsets: &Row, mask: Mask, bytes: u32, access: Access) {
        if mask != 0 {
            let touched = self.touched[access as usize].get_or_init(|| Touched::new(self.capacity));
            touched.add(base, offsets, mask, bytes);
        }
    }

    pub fn take_footprint(&mut self) -> Footprint {
        std::mem::take(&mut self.touched)
            .map(|own| own.into_inner().map(Into::into).unwrap_or_default())
    }
}

fn parameters(program: &Program, launch: &Launch) -> Result<Vec<u8>, Error> {
    let mismatch =
        || Error::Refused("the launch's arguments don't match the kernel's parameters".into());
    let mut bytes = Vec::new();
    for (parameter, argument) in program.parameters.iter().zip(&launch.arguments) {
        bytes.resize(parameter.offset, 0);
        match argument {
            Argument::Pointer { buffer, byte_offset }
            | Argument::TensorMap { buffer, byte_offset, .. } => {
                bytes.extend(
                    (address::of_region(FIRST_VARIABLE + program.variables.len() + buffer)
                        + byte_offset)
                        .to_le_bytes(),
                );
            }
            Argument::Bytes(value) => bytes.extend(value),
        }
        if let Argument::TensorMap { map, .. } = argument {
            bytes.extend(map.after_address());
        }
        if bytes.len() != parameter.offset + parameter.bytes {
            return Err(mismatch());
        }
    }
    (program.parameters.len() == launch.arguments.len()).then_some(bytes).ok_or_else(mismatch)
}
