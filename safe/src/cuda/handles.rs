//! cuSOLVER and cuBLAS handles: owned by the context, and leased to threads.
//!
//! A thread keeps its handles between calls. When it ends it puts them on the idle list and calls
//! nothing in CUDA, which may be shutting down by then.

use super::primary::Primary;
use super::{Context, Event, Stream};
use crate::Result;
use cusolver_sys::{cublasMath_t, cublasPointerMode_t, cusolverDnParams_t};
use parking_lot::Mutex;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once, Weak};

/// Whether `NVIDIA_TF32_OVERRIDE` has NVIDIA's libraries round `f32` inputs to TF32 unless a call
/// asks for pedantic arithmetic. Without the variable, the default mode is as precise and may be faster.
pub(crate) fn is_tf32_forced() -> bool {
    static IS_FORCED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("NVIDIA_TF32_OVERRIDE").is_some_and(|value| value != "0"));
    *IS_FORCED
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum HandleKind {
    Solver,
    Blas,
}

/// The right to use one handle that the context owns. A ticket is always in exactly one place: in a
/// lease, with a thread between its calls, or on the idle list.
#[derive(Clone, Copy)]
struct Ticket {
    kind: HandleKind,
    raw: *mut c_void,
    params: cusolverDnParams_t,
    /// The stream that the handle is set up for, or 0.
    stream_id: u64,
}

// SAFETY: a handle may move between threads, and only its ticket's holder uses it.
unsafe impl Send for Ticket {}

#[derive(Default)]
struct Idle {
    tickets: Mutex<Vec<Ticket>>,
    grew: AtomicBool,
}

pub(super) struct Handles {
    /// Each handle, with an event that marks the end of its last work.
    owned: Mutex<Vec<(Ticket, Arc<Event>)>>,
    idle: Arc<Idle>,
    primary: Arc<Primary>,
}

/// A ticket that a thread keeps between its calls. It holds nothing whose drop could call CUDA.
struct Kept {
    ticket: Option<Ticket>,
    idle: Weak<Idle>,
}

thread_local! {
    static KEPT: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let (Some(ticket), Some(idle)) = (self.ticket, self.idle.upgrade()) {
            idle.tickets.lock().push(ticket);
            idle.grew.store(true, Ordering::Release);
        }
    }
}

impl Handles {
    pub(super) fn new(primary: Arc<Primary>) -> Self {
        Self { owned: Mutex::default(), idle: Arc::default(), primary }
    }

    #[cfg(feature = "__internals")]
    pub(super) fn count(&self) -> usize {
        self.owned.lock().len()
    }

    fn take_kept(&self, kind: HandleKind) -> Option<Ticket> {
        let take = |kept: &RefCell<Vec<Kept>>| {
            let mut kept = kept.borrow_mut();
            kept.retain(|kept| kept.idle.strong_count() > 0);
            let at = kept.iter().position(|kept| self.is_mine(kept, kind))?;
            kept.swap_remove(at).ticket.take()
        };
        KEPT.try_with(take).ok().flatten()
    }

    fn is_mine(&self, kept: &Kept, kind: HandleKind) -> bool {
        kept.idle.as_ptr() == Arc::as_ptr(&self.idle) && kept.ticket.is_some_and(|ticket| ticket.kind == kind)
    }

    fn take_idle(&self, kind: HandleKind) -> Option<Ticket> {
        let mut idle = self.idle.tickets.lock();
        let at = idle.iter().rposition(|ticket| ticket.kind == kind)?;
        Some(idle.remove(at))
    }

    fn keep(&self, ticket: Ticket) {
        let resting = Kept { ticket: Some(ticket), idle: Arc::downgrade(&self.idle) };
        // If the thread is ending, or a nested call left a handle, `resting` drops to the idle list.
        _ = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            if !kept.iter().any(|kept| self.is_mine(kept, ticket.kind)) {
                kept.push(resting);
            }
        });
    }

    fn create(&self, context: &Context, kind: HandleKind) -> Result<Ticket> {
        let last_work = Arc::new(Event::new(&self.primary, false)?);
        let mut ticket = Ticket { kind, raw: null_mut(), params: null_mut(), stream_id: 0 };
        let raw = &raw mut ticket.raw;
        // SAFETY: the out-pointers are valid, and the context is current.
        unsafe {
            match kind {
                HandleKind::Blas => context.with_retry(|| cusolver_sys::cublasCreate_v2(raw.cast()))?,
                HandleKind::Solver => {
                    context.with_retry(|| cusolver_sys::cusolverDnCreate(raw.cast()))?;
                    cusolver_sys::cusolverDnCreateParams(&mut ticket.params)
                        .inspect_err(|_| self.destroy(ticket))?;
                }
            }
        }
        static STARTED: [Once; 2] = [Once::new(), Once::new()];
        STARTED[kind as usize].call_once(super::exit::watch);
        self.owned.lock().push((ticket, last_work));
        Ok(ticket)
    }

    fn last_work(&self, ticket: Ticket) -> Option<Arc<Event>> {
        self.owned.lock().iter().find(|(owned, _)| owned.raw == ticket.raw).map(|(_, event)| event.clone())
    }

    /// Destroys the idle handles beyond the setting's limit. A thread that is ending cannot do so itself.
    fn drop_surplus(&self) {
        for kind in [HandleKind::Solver, HandleKind::Blas] {
            let count = self.idle.tickets.lock().iter().filter(|ticket| ticket.kind == kind).count();
            let surplus = count.saturating_sub(self.primary.settings.idle_handles());
            for ticket in (0..surplus).map_while(|_| self.take_idle(kind)) {
                if self.last_work(ticket).is_some_and(|event| event.synchronize().is_ok()) {
                    self.owned.lock().retain(|(owned, _)| owned.raw != ticket.raw);
                    self.destroy(ticket);
                }
            }
        }
    }

    /// The context calls this when it is dropped, after all work on the device has ended.
    pub(super) fn destroy_all(&mut self) {
        for (ticket, _) in std::mem::take(self.owned.get_mut()) {
            self.destroy(ticket);
        }
    }

    fn destroy(&self, ticket: Ticket) {
        // SAFETY: the handle has left `owned`, so it is destroyed once, and no work uses it. Its
        // last stream may be gone, so it is pointed at the default one first.
        self.primary.release("a handle", || unsafe {
            _ = ticket.set_stream(null_mut());
            if !ticket.params.is_null() {
                _ = cusolver_sys::cusolverDnDestroyParams(ticket.params);
            }
            match ticket.kind {
                HandleKind::Solver => cusolver_sys::cusolverDnDestroy(ticket.raw.cast()),
                HandleKind::Blas => cusolver_sys::cublasDestroy_v2(ticket.raw.cast()),
            }
        });
    }
}

impl Ticket {
    /// Sets the stream, and the modes that this crate's calls assume.
    ///
    /// # Safety
    /// The handle and the stream are alive.
    unsafe fn set_stream(&self, stream: cuda_sys::CUstream) -> Result<(), cuda_sys::Error> {
        // SAFETY: as the caller promises; the ticket makes this thread the only user.
        unsafe {
            match self.kind {
                HandleKind::Solver => cusolver_sys::cusolverDnSetStream(self.raw.cast(), stream),
                HandleKind::Blas => {
                    cusolver_sys::cublasSetStream_v2(self.raw.cast(), stream)?;
                    cusolver_sys::cublasSetPointerMode_v2(
                        self.raw.cast(),
                        cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST,
                    )?;
                    let mode = if is_tf32_forced() {
                        cublasMath_t::CUBLAS_PEDANTIC_MATH
                    } else {
                        cublasMath_t::CUBLAS_DEFAULT_MATH
                    };
                    cusolver_sys::cublasSetMathMode(self.raw.cast(), mode)
                }
            }
        }
    }
}

/// A handle in use on one stream.
pub(super) struct Lease {
    ticket: Cell<Ticket>,
    /// Set once the stream is ordered after the handle's earlier work.
    last_work: Option<Arc<Event>>,
    stream: Stream,
}

impl Lease {
    /// The context must be current.
    pub(super) fn take(stream: &Stream, kind: HandleKind) -> Result<Self> {
        let handles = &stream.context().0.handles;
        let mut ticket = match handles.take_kept(kind).or_else(|| handles.take_idle(kind)) {
            Some(ticket) => ticket,
            None => handles.create(stream.context(), kind)?,
        };
        if handles.idle.grew.swap(false, Ordering::Acquire) {
            handles.drop_surplus();
        }
        let mut lease = Self { ticket: Cell::new(ticket), last_work: None, stream: stream.clone() };
        let last_work = handles.last_work(ticket);
        if ticket.stream_id != stream.id() {
            // The handle's own scratch memory may still be in use on its earlier stream.
            last_work.iter().try_for_each(|event| stream.wait(event))?;
            lease.distrust();
            // SAFETY: the context owns the handle, and the lease holds the stream.
            unsafe { ticket.set_stream(stream.raw()) }?;
            ticket.stream_id = stream.id();
            lease.ticket.set(ticket);
        }
        lease.last_work = last_work;
        Ok(lease)
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.ticket.get().raw
    }

    pub(super) fn params(&self) -> cusolverDnParams_t {
        self.ticket.get().params
    }

    /// Makes the next lease set the handle's stream and modes again, since raw calls may have changed them.
    pub(super) fn distrust(&self) {
        self.ticket.set(Ticket { stream_id: 0, ..self.ticket.get() });
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A handle whose work cannot be fenced is never used again.
        let marked = self.last_work.as_ref().is_none_or(|event| self.stream.mark(event).is_ok());
        if marked || self.stream.synchronize().is_ok() {
            self.stream.context().0.handles.keep(self.ticket.get());
        }
    }
}
