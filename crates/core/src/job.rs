//! The execution context: thread pool, instruction set, progress and cancellation.

use std::cell::RefCell;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const MAX_THREADS: usize = 1024;
const MAX_IDLE_POOLS: usize = 4;

/// The widest SIMD instruction set to use. Results do not depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InstructionSet {
    /// The widest that the CPU supports, up to AVX-512.
    #[default]
    Best,
    /// AVX2 at most.
    Avx2,
    /// The target's baseline: SSE2 on x86-64, Neon on Arm.
    Portable,
}

impl InstructionSet {
    fn simd_level(self) -> Level {
        match self {
            Self::Best => Level::new(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
            _ => Level::baseline(),
        }
    }

    /// Parses the environment variable `BASKETRY_SIMD`, or returns `Best` if it is unset.
    pub fn from_env() -> Result<Self> {
        std::env::var("BASKETRY_SIMD").map_or(Ok(Self::Best), |name| name.parse())
    }
}

impl FromStr for InstructionSet {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "best" | "avx512" | "" => Ok(Self::Best),
            "avx2" => Ok(Self::Avx2),
            "portable" => Ok(Self::Portable),
            _ => Err(Error::usage(format!("unknown instruction set '{name}': use avx512, avx2 or portable"))),
        }
    }
}

/// A snapshot of a job's progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The name of the current phase, such as "searching".
    pub phase: &'static str,
    /// The number of completed steps in this phase.
    pub completed_steps: u64,
    /// The total number of steps in this phase, or 0 if unknown.
    pub total_steps: u64,
}

#[derive(Debug, Default)]
struct JobState {
    thread_count: usize,
    instruction_set: InstructionSet,
    is_cancelled: AtomicBool,
    phase: Mutex<(&'static str, u64)>,
    completed_steps: AtomicU64,
}

thread_local! {
    static CURRENT_JOB: RefCell<Option<Arc<JobState>>> = const { RefCell::new(None) };
}

/// The pools of finished jobs, each with the id of the process that started its threads, and its thread count.
static IDLE_POOLS: Mutex<Vec<((u32, usize), ThreadPool)>> = Mutex::new(Vec::new());

/// Takes an idle pool of `thread_count` threads, or starts one.
fn acquire_pool(thread_count: usize) -> Result<ThreadPool> {
    // A blocking lock could wait forever in a child process that was forked while the lock was held.
    if let Ok(mut pools) = IDLE_POOLS.try_lock() {
        // The threads of a parent process do not exist here, so its pools can be neither used nor dropped.
        pools.extract_if(.., |entry| entry.0.0 != std::process::id()).for_each(std::mem::forget);
        if let Some(pool_index) = pools.iter().position(|entry| entry.0.1 == thread_count) {
            return Ok(pools.remove(pool_index).1);
        }
    }
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).stack_size(16 << 20).build();
    pool.map_err(|error| Error::limit(format!("cannot start threads: {error}")).with_source(error))
}

fn release_pool(thread_count: usize, pool: ThreadPool) {
    if let Ok(mut pools) = IDLE_POOLS.try_lock() {
        pools.insert(0, ((std::process::id(), thread_count), pool));
        pools.truncate(MAX_IDLE_POOLS);
    }
}

/// A handle to run, monitor and cancel a computation. Clones share the same state.
///
/// Calls made outside a job use rayon's current pool and cannot be cancelled. Successive jobs reuse
/// one thread pool. A job that overlaps another, or follows a `fork`, gets its own, so that its progress and
/// cancellation are independent.
///
/// ```
/// use basketry::{Baskets, InstructionSet, ItemsetOptions, Job, MinSupport};
///
/// let baskets = Baskets::from_lists([["tea", "milk"], ["tea", "lemon"]])?;
/// let options = ItemsetOptions::new(MinSupport::Count(1));
/// let count = Job::new(Some(1), InstructionSet::Best)?.run(|| baskets.count_itemsets(&options))?;
/// assert_eq!(count, 5);
/// # Ok::<(), basketry::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Job(Arc<JobState>);

impl Job {
    /// Creates a job with `thread_count` threads, or one per core if `None`.
    pub fn new(thread_count: Option<usize>, instruction_set: InstructionSet) -> Result<Self> {
        if let Some(thread_count) =
            thread_count.filter(|thread_count| !(1..=MAX_THREADS).contains(thread_count))
        {
            return Err(Error::usage(format!(
                "⟦threads⟧ must be from 1 to {MAX_THREADS}, got {thread_count}"
            )));
        }
        Ok(Self(Arc::new(JobState {
            thread_count: thread_count.unwrap_or(0),
            instruction_set,
            ..JobState::default()
        })))
    }

    /// Runs `operation` on the job's thread pool and blocks until it returns.
    pub fn run<T: Send>(&self, operation: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool = acquire_pool(self.0.thread_count)?;
        pool.broadcast(|_| CURRENT_JOB.set(Some(self.0.clone())));
        let result = pool.install(operation);
        release_pool(self.0.thread_count, pool);
        result
    }

    /// Requests cancellation: the operation returns [`Interrupted`](crate::ErrorKind::Interrupted) at its
    /// next check.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// The progress of the running operation.
    pub fn progress(&self) -> Progress {
        let (phase, total_steps) = *self.0.phase.lock().unwrap_or_else(PoisonError::into_inner);
        Progress { phase, total_steps, completed_steps: self.0.completed_steps.load(Relaxed) }
    }
}

fn with_current_job<T>(callback: impl FnOnce(&JobState) -> T) -> Option<T> {
    CURRENT_JOB.with_borrow(|current_job| current_job.as_deref().map(callback))
}

/// Starts `phase`, with `total_steps` steps, in the current job.
pub fn begin_phase(phase: &'static str, total_steps: usize) {
    with_current_job(|state| {
        *state.phase.lock().unwrap_or_else(PoisonError::into_inner) = (phase, total_steps as u64);
        state.completed_steps.store(0, Relaxed);
    });
}

/// Adds `step_count` completed steps. Returns an error if the current job was cancelled.
pub fn advance_progress(step_count: usize) -> Result<()> {
    let is_cancelled = with_current_job(|state| {
        state.completed_steps.fetch_add(step_count as u64, Relaxed);
        state.is_cancelled.load(Relaxed)
    });
    match is_cancelled {
        Some(true) => Err(Error::interrupted()),
        _ => Ok(()),
    }
}

/// Like [`advance_progress`], but sets the absolute number of `completed_steps`.
pub(crate) fn set_progress(completed_steps: u64) -> Result<()> {
    with_current_job(|state| state.completed_steps.store(completed_steps, Relaxed));
    advance_progress(0)
}

pub(crate) fn simd_level() -> Level {
    with_current_job(|state| state.instruction_set).unwrap_or_default().simd_level()
}
