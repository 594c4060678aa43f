"""GCL4SR, which recommends for a history."""
