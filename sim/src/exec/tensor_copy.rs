//! The TMA's copies of tiles. As with a bulk copy, the thread that starts one makes its accesses.

use super::access::{Data, Request, Role};
use super::in_flight::Completion;
use super::mbarrier::Change;
use super::{Flow, Machine, Stop};
use crate::address::Target;
use crate::alu::{Combine, Type};
use crate::lanes::{ALL, each, first, lanes};
use crate::program::{Address, Atomic, Queue, Rows, Slot, TensorCopy, Way};
use crate::ptx::Space;
use crate::race::{Kind, Scope};
use crate::swizzle::CHUNK;
use crate::tensor_map::{MAP_WORDS, Tiles, Unreadable};
use crate::{Cause, Misuse, Use};

const TILE_ALIGNMENT: u64 = 128;
/// A NaN in each type of float.
const NAN_FILL: u32 = 0x7FF7_7FF7;

/// A chunk of a tile, or at the array's edge, an element.
struct Piece {
    shared: u64,
    /// `None` outside the array.
    global: Option<u64>,
    bytes: u32,
}

impl Machine<'_, '_> {
    pub fn copy_tensor(&mut self, copy: &TensorCopy, data: &mut Data) -> Flow {
        let all = self.mask;
        for lane in lanes(all) {
            self.mask = 1 << lane;
            self.copy_tile(copy, data)?;
        }
        self.mask = all;
        Ok(())
    }

    /// `tensormap.cp_fenceproxy`, in which each lane moves a word.
    pub fn copy_map(&mut self, to: &Address, from: &Address, data: &mut Data) -> Flow {
        let [source, target] = self.ends([from, to], 4, Role::Quiet).map(|end| Request {
            addresses: each(|lane| end.addresses[0].wrapping_add(4 * lane as u64)),
            ..end
        });
        self.load(&source, data)?;
        // A map has fields that it doesn't use.
        data.taints = Default::default();
        self.store(&target, data)
    }

    fn copy_tile(&mut self, copy: &TensorCopy, data: &mut Data) -> Flow {
        let (lane, tiles) = (first(self.mask), self.read_map(&copy.map, data)?);
        let mut corner = Vec::new();
        for &first in &copy.corner {
            self.use_value(Rows { first, count: 1 }, Use::Address);
            corner.push(self.row(first)[lane].cast_signed());
        }
        let tile = self.request(&copy.tile, CHUNK, tiles.element, Kind::READ).addresses[lane];
        let is_load = matches!(copy.way, Way::Load { .. });
        if let Some(misuse) = misuse(&tiles, &corner, tile, is_load) {
            return Err(self.misused(misuse));
        }
        let (bytes, shifts) = (tiles.bytes() as u32, self.destinations(copy.multicast, tile));
        let completion = if is_load { Completion::Barrier } else { Completion::Group(Queue::Bulk) };
        let ends = |global, shared| if is_load { [global, shared] } else { [shared, global] };
        let (mut all, mut runs) = (Vec::new(), Vec::new());
        for row in 0..bytes / tiles.row_bytes() {
            let (start, mut inside) = tiles.row(&corner, row);
            // A card writes the whole of the last chunk, even where the row ends within it.
            if !is_load {
                inside.end = inside.end.next_multiple_of(CHUNK);
            }
            let row_start = tile.wrapping_add((row * tiles.row_bytes()).into());
            all.extend(pieces(&tiles, row_start, start, inside.clone()));
            if !inside.is_empty() {
                runs.push((start.wrapping_add(inside.start.into()), inside.len() as u32));
            }
        }
        if is_load && !self.minds_who_loads(tiles.address) {
            let whole = all.extract_if(.., |it| it.global.is_some() && it.bytes == CHUNK);
            let ends =
                Vec::from_iter(whole.filter_map(|piece| Some([piece.global?, piece.shared])));
            self.load_across_lanes(&ends, tiles.element, &shifts, data)?;
        }
        for piece in &all {
            self.move_piece(piece, &tiles, &copy.way, &shifts, data)?;
        }
        self.record_runs(&runs);
        self.count_tensor_copy(&runs, bytes * shifts.len() as u32, is_load);
        if !is_load {
            self.check_source_fenced((tile, bytes), tiles.element);
        }
        // Others may add to the same elements meanwhile.
        let holds_array = !matches!(copy.way, Way::Reduce { .. });
        runs.retain(|&run| holds_array && !self.words_at(run).1.is_empty());
        for shift in shifts {
            let (tile, before) = (tile.wrapping_add(shift), self.cluster.in_flight.started());
            for &run in &runs {
                self.put_in_flight(lane, ends(run, (tile, 0)), completion);
            }
            self.put_in_flight(lane, ends((tiles.address, 0), (tile, bytes)), completion);
            if let Way::Load { barrier } = &copy.way {
                let barriers = self.barrier_addresses(barrier).map(|it| it.wrapping_add(shift));
                let copies = self.cluster.in_flight.started() - before;
                self.signal(&barriers, Queue::Bulk, copies, |_| Change::landed(bytes))?;
            }
        }
        Ok(())
    }

    fn read_map(&mut self, address: &Address, data: &mut Data) -> Flow<Tiles> {
        let lane = first(self.mask);
        let start = self.request(address, CHUNK, Type::Unsigned(32), Kind::READ).addresses[lane];
        if let Target::Local(_) | Target::Shared(_) = self.global.resolve(start).0 {
            return Err(self.misused(Misuse::MapOutOfReach));
        }
        let mut words = [0; MAP_WORDS];
        for (chunk, offset) in words.as_chunks_mut::<4>().0.iter_mut().zip((0..).step_by(16)) {
            let request =
                self.alone(start.wrapping_add(offset), CHUNK, Type::Unsigned(32), Kind::READ);
            self.load(&Request { role: Role::Quiet, ..request }, data)?;
            *chunk = [0, 1, 2, 3].map(|word| data.words[word][lane]);
        }
        Tiles::read(&words).map_err(|unreadable| match unreadable {
            Unreadable::Invalid => self.misused(Misuse::InvalidMap),
            Unreadable::Unsupported(what) => self.unsupported(what),
        })
    }

    /// Its barrier would wait for ever, so the block goes no further.
    fn misused(&mut self, misuse: Misuse) -> Stop {
        self.report_stop(self.mask, Cause::TensorCopy(misuse));
        Stop::Halted
    }

    fn alone(&self, address: u64, bytes: u32, element: Type, kind: Kind) -> Request {
        Request {
            addresses: [address; 32],
            mask: self.mask,
            bytes,
            element,
            kind,
            role: Role::Bulk,
        }
    }

    /// Whether anything in this run would show which thread read the array at this address.
    pub fn minds_who_loads(&self, address: u64) -> bool {
        let Target::Global(region) = self.global.resolve(address).0 else { return true };
        let can_race = self.global.regions.get(region).is_none_or(|region| region.is_tracked);
        self.context.checks_cuda() || (self.is_checking && can_race) || self.block.trace.is_some()
    }

    /// Moves chunks 32 at a time, which is much quicker. `ends` has the source and target of each.
    pub fn load_across_lanes(
        &mut self,
        ends: &[[u64; 2]],
        element: Type,
        shifts: &[u64],
        data: &mut Data,
    ) -> Flow {
        for ends in ends.chunks(32) {
            let [source, target] =
                [(0, Kind::READ), (1, Kind::WRITE)].map(|(side, kind)| Request {
                    addresses: each(|lane| ends.get(lane).map_or(0, |ends| ends[side])),
                    mask: ALL >> (32 - ends.len()),
                    ..self.alone(0, CHUNK, element, kind)
                });
            self.load(&source, data)?;
            self.store_to_each(&target, shifts, data)?;
        }
        Ok(())
    }

    fn move_piece(
        &mut self,
        piece: &Piece,
        tiles: &Tiles,
        way: &Way,
        shifts: &[u64],
        data: &mut Data,
    ) -> Flow {
        let (&Piece { shared, global, bytes }, element) = (piece, tiles.element);
        let (from, to) = match (way, global) {
            (Way::Load { .. }, _) => (global, shared),
            (_, Some(global)) => (Some(shared), global),
            (_, None) => return Ok(()),
        };
        match from {
            Some(from) => self.load(&self.alone(from, bytes, element, Kind::READ), data)?,
            None => {
                data.words[..4].fill([if tiles.fills_with_nan { NAN_FILL } else { 0 }; 32]);
                data.taints = Default::default();
            }
        }
        let target = self.alone(to, bytes, element, Kind::WRITE);
        let &Way::Reduce { operation, scratch } = way else {
            return self.store_to_each(&target, shifts, data);
        };
        let Some(combine) = Combine::new(operation, element) else {
            return Err(self.unsupported("a tensor reduction of floats other than their sum"));
        };
        self.reduce_piece(&target, combine, scratch, data)
    }

    /// Makes an atomic of each element, with its address and its operand in `scratch`.
    fn reduce_piece(
        &mut self,
        target: &Request,
        combine: Combine,
        scratch: Slot,
        data: &Data,
    ) -> Flow {
        let (base, operand) =
            (Rows { first: scratch, count: 2 }, Rows { first: scratch.plus(2), count: 2 });
        self.set_wide(base.first, target.addresses[0]);
        let mut spare = Data::default();
        for byte in (0..target.bytes as usize).step_by(combine.ty.bytes()) {
            let (word, taint) = (byte / 4, data.taints[byte / 4]);
            self.set_tainted(
                operand.first,
                &data.words[word].map(|it| it >> (8 * (byte % 4))),
                taint,
            );
            self.set_tainted(operand.first.plus(1), &data.words[word | 1], taint);
            let address =
                Address { base, offset: byte as i64, space: Space::Global, is_own_shared: false };
            let (scope, operands) = (Scope::Device, [operand; 2]);
            self.atomic(&Atomic { address, scope, combine, operands, result: None }, &mut spare)?;
        }
        Ok(())
    }
}

fn misuse(tiles: &Tiles, corner: &[i32], tile: u64, is_load: bool) -> Option<Misuse> {
    let column_bytes = i64::from(corner[0]) * tiles.element.bytes() as i64;
    Some(if tiles.axes.len() != corner.len() {
        Misuse::Rank { of_map: tiles.axes.len(), of_copy: corner.len() }
    } else if !tile.is_multiple_of(TILE_ALIGNMENT) {
        Misuse::MisalignedTile { excess_bytes: tile % TILE_ALIGNMENT }
    } else if column_bytes % i64::from(CHUNK) != 0 {
        Misuse::MisalignedCorner { column: corner[0], column_bytes }
    } else if !is_load && corner.iter().any(|&at| at < 0) {
        Misuse::StoreBeforeArray
    } else {
        return None;
    })
}

/// Of one row, which starts at these addresses, and whose bytes `inside` are within the array.
fn pieces(
    tiles: &Tiles,
    shared: u64,
    global: u64,
    inside: std::ops::Range<u32>,
) -> impl Iterator<Item = Piece> {
    (0..tiles.row_bytes()).step_by(CHUNK as usize).flat_map(move |chunk| {
        let is_cut = (chunk + 1..chunk + CHUNK).contains(&inside.end);
        let (bytes, inside) =
            (if is_cut { tiles.element.bytes() as u32 } else { CHUNK }, inside.clone());
        (chunk..chunk + CHUNK).step_by(bytes as usize).map(move |at| Piece {
            shared: shared >> 32 << 32
                | u64::from(tiles.swizzle.apply((shared as u32).wrapping_add(at))),
            global: inside.contains(&at).then(|| global.wrapping_add(at.into())),
            bytes,
        })
    })
}
