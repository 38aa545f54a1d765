//! The shape of a launch.

use core::fmt;
use core::ops::Index;

/// The extent of a grid in blocks, or of a block in threads.
///
/// It converts from `x`, `(x, y)` and `(x, y, z)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The extent along x.
    pub x: u32,
    /// The extent along y.
    pub y: u32,
    /// The extent along z.
    pub z: u32,
}

impl Dim3 {
    /// The product of the three extents.
    #[inline]
    pub fn volume(self) -> u128 {
        u128::from(u64::from(self.x) * u64::from(self.y)) * u128::from(self.z)
    }
}

impl Index<usize> for Dim3 {
    type Output = u32;

    /// The extent along an axis, where x is 0.
    #[inline]
    fn index(&self, axis: usize) -> &u32 {
        [&self.x, &self.y, &self.z][axis]
    }
}

impl From<u32> for Dim3 {
    #[inline]
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<[u32; 3]> for Dim3 {
    #[inline]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<(u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y): (u32, u32)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [u32; 3] {
    #[inline]
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}

/// A grid, a block, an amount of dynamic shared memory, and CUDA's launch attributes.
///
/// Inside a safe kernel's call, `Extent` is `Option<Dim3>`, and the runtime chooses what is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "CUlaunchConfig", alias = "cudaLaunchConfig_t")]
#[non_exhaustive]
pub struct LaunchConfig<Extent = Dim3> {
    /// Blocks in the grid.
    pub grid: Extent,
    /// Threads in each block.
    pub block: Extent,
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: u32,
    /// Blocks in each cluster, if the launch has clusters.
    pub cluster: Option<Dim3>,
    /// Whether all blocks are sure to run at the same time.
    pub is_cooperative: bool,
}

impl LaunchConfig {
    /// A launch with no dynamic shared memory and no attributes.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        LaunchConfig::<()>::default().with_extents(grid.into(), block.into())
    }

    /// Gives each block `bytes` of dynamic shared memory.
    #[must_use]
    #[inline]
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// Groups the blocks into thread block clusters of this extent, which needs `sm_90`. A cluster
    /// has at most 8 blocks, and divides the grid along each axis.
    #[must_use]
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION", alias = "clusterDim")]
    pub fn cluster(mut self, blocks: impl Into<Dim3>) -> Self {
        self.cluster = Some(blocks.into());
        self
    }

    /// Has all blocks run at the same time, so that they may wait for each other. The launch is
    /// refused if the device, or the stream's partition, cannot hold them all.
    #[must_use]
    #[doc(
        alias = "cuLaunchCooperativeKernel",
        alias = "CU_LAUNCH_ATTRIBUTE_COOPERATIVE"
    )]
    pub fn cooperative(mut self) -> Self {
        self.is_cooperative = true;
        self
    }

    /// Whether it has clusters or is cooperative.
    #[doc(hidden)]
    #[inline]
    pub fn has_attributes(&self) -> bool {
        self.cluster.is_some() || self.is_cooperative
    }
}

impl<Extent> LaunchConfig<Extent> {
    /// The same launch with another grid and block.
    #[doc(hidden)]
    #[inline]
    pub fn with_extents<New>(&self, grid: New, block: New) -> LaunchConfig<New> {
        LaunchConfig {
            grid,
            block,
            shared_bytes: self.shared_bytes,
            cluster: self.cluster,
            is_cooperative: self.is_cooperative,
        }
    }
}

impl From<LaunchConfig> for LaunchConfig<Option<Dim3>> {
    #[inline]
    fn from(config: LaunchConfig) -> Self {
        config.with_extents(Some(config.grid), Some(config.block))
    }
}
