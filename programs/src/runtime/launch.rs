//! Launches, up to the point where the simulator takes them, and what is asked of kernels.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use warpbook_gpu::{Dim3, Geometry};

use super::Runtime;
use super::device::owner_of;
use super::errors::{Code, Failure, Outcome, misuse, unsupported};
use super::footprint::Footprint;
use super::host::{Call, words};
use super::modules::Kernel;
use super::simulation::History;
use super::streams::DEVICE_ADVICE;
use super::work::Action;
use crate::Report;

/// A kernel must ask for more than this.
const PLAIN_SHARED_BYTES: u64 = 48 << 10;
const MAX_DYNAMIC_SHARED_ATTRIBUTE: u32 = 8;
const REQUIRED_CLUSTER_ATTRIBUTES: [u32; 3] = [11, 12, 13];
const NON_PORTABLE_CLUSTERS_ATTRIBUTE: u32 = 14;
/// Of `cudaLaunchAttribute`.
const ATTRIBUTE_BYTES: usize = 72;
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;

#[derive(Default)]
pub struct Launches {
    /// By thread: a grid and a block in two words each, the shared bytes, and a stream.
    configurations: HashMap<u64, Vec<[u64; 6]>>,
    /// By kernel.
    dynamic_shared_limits: HashMap<u64, u64>,
    /// The kernels that may have clusters of more than the portable size.
    pub large_clusters: HashSet<u64>,
    pub history: History,
}

fn dim3(x_and_y: u64, z: u64) -> Dim3 {
    Dim3([x_and_y as u32, (x_and_y >> 32) as u32, z as u32].map(u64::from))
}

/// A grid and a block, packed into three words.
pub fn geometry_in([a, b, c]: [u64; 3], shared_bytes: u64) -> Geometry {
    Geometry { grid: dim3(a, b), block: dim3(b >> 32 | c << 32, c >> 32), shared_bytes }
}

/// What a `cudaLaunchConfig_t` asks for, but for its stream.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub geometry: Geometry,
    pub cluster: Option<Dim3>,
    pub is_cooperative: bool,
}

/// One that the card would accept.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Rc<Kernel>,
    pub geometry: Geometry,
    /// In blocks, if the launch asks for clusters.
    pub cluster: Option<Dim3>,
    /// Each argument's bytes.
    pub values: Vec<Vec<u8>>,
}

impl Runtime {
    pub(super) fn push_configuration(&mut self, call: &Call) -> u64 {
        let [configuration @ .., _, _] = call.arguments;
        self.launches.configurations.entry(call.caller.thread).or_default().push(configuration);
        0
    }

    pub(super) fn pop_configuration(&mut self, call: &Call) -> Outcome {
        let Some(configuration) =
            self.launches.configurations.get_mut(&call.caller.thread).and_then(Vec::pop)
        else {
            return misuse(
                Code::InvalidConfiguration,
                "found no <<< >>> for a kernel that was called",
                "Launch it with a grid and a block.",
            );
        };
        let bytes = configuration.map(u64::to_ne_bytes);
        let fields = [0..12, 16..28, 32..40, 40..48].map(|field| &bytes.as_flattened()[field]);
        // Only nvcc's stub makes this call, and it passes its own variables.
        Ok(self.host.write_each(&Vec::from_iter(call.arguments.into_iter().zip(fields)))?)
    }

    pub(super) fn launch_plain(&mut self, call: &Call) -> Outcome {
        let [function, grid, grid_z, block, block_z, arguments, shared_bytes, stream] =
            call.arguments;
        let stream = self.stream(stream)?;
        let geometry =
            Geometry { grid: dim3(grid, grid_z), block: dim3(block, block_z), shared_bytes };
        let launch =
            self.prepare_launch(function, geometry, arguments, call.name.contains("Cooperative"))?;
        self.submit_launch(launch, stream)
    }

    pub(super) fn launch_configured(
        &mut self,
        configuration: u64,
        function: u64,
        arguments: u64,
    ) -> Outcome {
        let (configuration, stream) = self.read_configuration(configuration)?;
        let stream = self.stream(stream)?;
        let launch = self.prepare(function, configuration, arguments)?;
        self.submit_launch(launch, stream)
    }

    /// Also returns its stream's handle.
    pub(super) fn read_configuration(&mut self, at: u64) -> Outcome<(Configuration, u64)> {
        let [a, b, c, shared_bytes, stream, attributes, count] = words(&self.read(at, 56)?);
        let (mut cluster, mut is_cooperative) = (None, false);
        for attribute in self
            .read(attributes, usize::from(count as u8) * ATTRIBUTE_BYTES)?
            .chunks(ATTRIBUTE_BYTES)
        {
            let [id, value, more] = words(attribute);
            is_cooperative |= id as u32 == COOPERATIVE && value as u32 != 0;
            if id as u32 == CLUSTER {
                cluster = Some(dim3(value, more)).filter(|shape| shape.0 != [0; 3]);
            }
        }
        let geometry = geometry_in([a, b, c], shared_bytes);
        Ok((Configuration { geometry, cluster, is_cooperative }, stream))
    }

    fn submit_launch(&mut self, launch: Launch, stream: u64) -> Outcome {
        if owner_of(stream) != launch.kernel.device {
            let what = "was given a stream of the device that is not current";
            return misuse(Code::InvalidResourceHandle, what, DEVICE_ADVICE);
        }
        self.submit(Action::Launch(launch), stream, false)
    }

    pub(super) fn prepare_launch(
        &mut self,
        function: u64,
        geometry: Geometry,
        arguments: u64,
        is_cooperative: bool,
    ) -> Outcome<Launch> {
        self.prepare(function, Configuration { geometry, cluster: None, is_cooperative }, arguments)
    }

    fn prepare(
        &mut self,
        function: u64,
        configuration: Configuration,
        arguments: u64,
    ) -> Outcome<Launch> {
        let Configuration { geometry, cluster, is_cooperative } = configuration;
        let kernel = self.kernel_to_launch(function, is_cooperative)?;
        if let Err((code, why)) = self.check_launch(function, &kernel, configuration) {
            let site = self.host.site(&self.modules.listing)?;
            self.has_unasked_errors |=
                self.report(Report::Refused { symbol: kernel.symbol.clone(), geometry, why, site });
            return Err(Failure::Code(code));
        }
        let sizes = Vec::from_iter(kernel.optimised.parameter_bytes());
        let places = self.read(arguments, 8 * sizes.len())?;
        let ranges = Vec::from_iter(places.chunks(8).map(|place| words::<1>(place)[0]).zip(sizes));
        let mut values = self.read_each(&ranges)?;
        // A card can follow the host's own pointer to registered memory.
        for value in values.iter_mut().filter(|value| value.len() == 8) {
            *value = self.registered.map(words::<1>(value)[0]).to_ne_bytes().into();
        }
        Ok(Launch { kernel, geometry, cluster, values })
    }

    pub(super) fn run_launch(&mut self, launch: &Launch, stream: u64) -> Outcome<Rc<Footprint>> {
        // An earlier kernel has died, though the program doesn't know yet.
        if self.fatal.is_some() {
            return Ok(Rc::default());
        }
        self.fill_mirrors()?;
        self.simulate_with_children(launch, stream)
    }

    fn dynamic_shared_limit(&self, function: u64, kernel: &Kernel) -> u64 {
        self.launches
            .dynamic_shared_limits
            .get(&function)
            .copied()
            .unwrap_or(PLAIN_SHARED_BYTES.saturating_sub(kernel.needs.shared_bytes))
    }

    pub(super) fn check_launch(
        &self,
        function: u64,
        kernel: &Kernel,
        Configuration { geometry, cluster, is_cooperative }: Configuration,
    ) -> Result<(), (Code, String)> {
        let (card, needs, asked) = (&self.card, kernel.needs, geometry.shared_bytes);
        card.check_shape(Geometry { shared_bytes: 0, ..geometry })
            .map_err(|why| (Code::InvalidValue, why))?;
        card.check_shared(needs.shared_bytes, asked).map_err(|why| (Code::InvalidValue, why))?;
        let limit = self.dynamic_shared_limit(function, kernel);
        if asked > limit {
            let why = format!(
                "it asks for {asked} bytes of dynamic shared memory, and may have {limit}. Raise that with cudaFuncSetAttribute and cudaFuncAttributeMaxDynamicSharedMemorySize."
            );
            return Err((Code::InvalidValue, why));
        }
        self.cluster_blocks(function, kernel, geometry.grid, cluster)
            .map_err(|why| (Code::InvalidClusterSize, why))?;
        let is_past_bound = needs.bound.is_some_and(|bound| geometry.block.count() > bound.into());
        card.check_residency(geometry, false, needs).map_err(|why| {
            (if is_past_bound { Code::InvalidValue } else { Code::LaunchOutOfResources }, why)
        })?;
        card.check_residency(geometry, is_cooperative, needs)
            .map_err(|why| (Code::CooperativeLaunchTooLarge, why))
    }

    /// The other attributes only tune a card.
    pub(super) fn set_function_attribute(
        &mut self,
        function: u64,
        attribute: u32,
        value: i32,
    ) -> Outcome {
        let kernel = self.kernel(function)?;
        if attribute == MAX_DYNAMIC_SHARED_ATTRIBUTE {
            let most = self.card.max_shared_bytes.saturating_sub(kernel.needs.shared_bytes);
            let Some(bytes) = u64::try_from(value).ok().filter(|&bytes| bytes <= most) else {
                return misuse(
                    Code::InvalidValue,
                    format!(
                        "asked for {value} bytes of dynamic shared memory, but {} can have {most}",
                        kernel.name
                    ),
                    "Use smaller tiles.",
                );
            };
            self.launches.dynamic_shared_limits.insert(function, bytes);
        } else if attribute == NON_PORTABLE_CLUSTERS_ATTRIBUTE && value != 0 {
            self.launches.large_clusters.insert(function);
        } else if attribute == NON_PORTABLE_CLUSTERS_ATTRIBUTE {
            self.launches.large_clusters.remove(&function);
        } else if REQUIRED_CLUSTER_ATTRIBUTES.contains(&attribute) {
            return Err(unsupported("a cluster's size that is set by cudaFuncSetAttribute"));
        }
        Ok(())
    }

    pub(super) fn function_attributes(&mut self, out: u64, function: u64) -> Outcome {
        let kernel = self.kernel(function)?;
        let usage = kernel.usage()?;
        let local_bytes = usage.local_bytes.into();
        let sizes =
            [kernel.needs.shared_bytes, kernel.constant_bytes, local_bytes].map(u64::to_ne_bytes);
        let limit = self.dynamic_shared_limit(function, &kernel) as u32;
        let numbers = [
            kernel.needs.most_threads() as u32,
            usage.registers,
            kernel.target,
            self.card.capability,
            0,
            limit,
            u32::MAX,
        ]
        .map(u32::to_ne_bytes);
        self.put_bytes(out, &[sizes.as_flattened(), numbers.as_flattened()].concat())
    }

    pub(super) fn occupancy(
        &mut self,
        out: u64,
        function: u64,
        threads: u32,
        shared_bytes: u64,
    ) -> Outcome {
        let blocks = self.resident_blocks(function, threads, shared_bytes)?;
        self.put_int(out, blocks as u32)
    }

    /// On one multiprocessor.
    pub(super) fn resident_blocks(
        &mut self,
        function: u64,
        threads: u32,
        shared_bytes: u64,
    ) -> Outcome<u64> {
        let kernel = self.kernel(function)?;
        let fits = shared_bytes <= self.dynamic_shared_limit(function, &kernel);
        Ok(if fits {
            let needs = kernel.usage()?.needs(&kernel.optimised);
            self.card.occupancy(threads.into(), shared_bytes, needs).blocks
        } else {
            0
        })
    }
}
