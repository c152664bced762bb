"""How participants' parameters relate: pooled, unpooled, hierarchical, or by formula."""
