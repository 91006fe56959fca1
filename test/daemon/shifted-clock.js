// Loaded with --import: this process's wall clock is off by CLOCK_SHIFT_MS.
const realNow = Date.now;
Date.now = () => realNow() + Number(process.env.CLOCK_SHIFT_MS);
